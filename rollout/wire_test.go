package rollout_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

// The shares were worked out by another program. If they move, nodes of two releases disagree.
var pinnedShares = map[int]string{10: "2 8", 25: "2 6 8 12", 50: "1 2 5 6 7 8 10 12 16 17 18"}

const (
	pinnedDirective = `{"format":1,"serial":7,"stable":{"id":"old","data":"YQ==","time":"2026-01-01T00:00:00Z"},` +
		`"candidate":{"id":"new","data":"Yg==","author":"ana","message":"why","time":"2026-01-02T00:00:00Z"},"reached":[%s]}`
	pinnedReport = `{"format":1,"node":{"name":"n","labels":{"a":"b"}},"run":1,"sequence":2,"directive":7,` +
		`"rejection":{"version":"new","reason":"no","reverted":true,"time":"2026-01-01T00:00:00Z"},` +
		`"candidate":{"requests":2,"failures":1,"cost":0.5,"cost_squares":0.25}}`
)

func directiveWith(t *testing.T, cohorts string) (d rollout.Directive) {
	text := fmt.Sprintf(pinnedDirective, cohorts)
	require.NoError(t, json.Unmarshal([]byte(text), &d))
	again, err := json.Marshal(d)
	require.NoError(t, err)
	require.JSONEq(t, text, string(again))
	return d
}

func TestSharesArePinned(t *testing.T) {
	for percent, want := range pinnedShares {
		byNode, byUnit := directiveWith(t, fmt.Sprintf(`{"percent":%d}`, percent)), directiveWith(t, fmt.Sprintf(`{"unit_percent":%d}`, percent))
		var nodes, units []string
		for i := range 20 {
			name := fmt.Sprint("n", i)
			if byNode.For(rollout.Node{Name: name}).ID == "new" {
				nodes = append(nodes, strconv.Itoa(i))
			}
			if byUnit.ForUnit(rollout.Node{Name: "any"}, name).ID == "new" {
				units = append(units, strconv.Itoa(i))
			}
		}
		assert.Equal(t, want, strings.Join(nodes, " "))
		assert.Equal(t, nodes, units)
	}
}

func TestWhatADirectiveGivesANode(t *testing.T) {
	node := rollout.Node{Name: "n", Labels: map[string]string{"ring": "staff"}}
	for cohorts, want := range map[string]string{ // reached, the node, the shop, the blog
		`{}`:                                    "true new new new",
		`{"labels":{"ring":"staff"}}`:           "true new new new",
		`{"labels":{"ring":"staff","dc":""}}`:   "false old old old",
		`{"percent":0.001}`:                     "false old old old",
		`{"percent":0.001,"also_node":"n"}`:     "true new new new",
		`{"units":["shop"]}`:                    "true old new old",
		`{"units":["shop"]},{"units":["blog"]}`: "true old new new",
		`{"units":["shop"],"labels":{"a":"b"}}`: "false old old old",
		`{"unit_percent":100}`:                  "true new new new",
	} {
		d := directiveWith(t, cohorts)
		assert.Equal(t, want, fmt.Sprintf("%v %s %s %s", d.Reaches(node), d.For(node).ID, d.ForUnit(node, "shop").ID, d.ForUnit(node, "blog").ID), cohorts)
	}
}

func TestWireFormats(t *testing.T) {
	var r rollout.Report
	require.NoError(t, json.Unmarshal([]byte(pinnedReport), &r))
	again, err := json.Marshal(r)
	require.NoError(t, err)
	assert.JSONEq(t, pinnedReport, string(again))
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"format":2,"node":1}`), &r), "format 2")
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"format":1}`), &r), "name is empty")
	for text, want := range map[string]string{
		`{"serial":1}`:                                  "format 0",
		`{"format":1,"reached":[{}]}`:                   "no candidate",
		fmt.Sprintf(pinnedDirective, `{"percent":101}`): "from 0 to 100",
		`{"x":"` + strings.Repeat("x", 1<<17) + `"}`:    "limit is 131072",
	} {
		assert.ErrorContains(t, json.Unmarshal([]byte(text), new(rollout.Directive)), want)
	}
}

func FuzzDirective(f *testing.F) {
	f.Add(fmt.Appendf(nil, pinnedDirective, `{"percent":50,"units":["shop"]}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		var d rollout.Directive
		if json.Unmarshal(b, &d) == nil {
			node := rollout.Node{Name: "n"}
			assert.Equal(t, d.ForUnit(node, "shop").ID, overTheWire(t, d).ForUnit(node, "shop").ID)
		}
	})
}

func FuzzReport(f *testing.F) {
	f.Add([]byte(pinnedReport))
	f.Fuzz(func(t *testing.T, b []byte) {
		var r rollout.Report
		if json.Unmarshal(b, &r) == nil {
			assert.LessOrEqual(t, r.Candidate.Failures, r.Candidate.Requests)
			assert.Equal(t, r.Candidate, overTheWire(t, r).Candidate)
		}
	})
}
