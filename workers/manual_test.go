package workers_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/internal/testlab/manual"
	"github.com/foreshore-go/foreshore/workers"
)

func TestTheManualsScriptsAnswer(t *testing.T) {
	f, count := newFixture(t, workers.Options{}), 0
	for _, page := range manual.Read(t).Pages {
		for _, block := range page.Code("js") {
			kv := map[string]workers.KV{}
			for _, use := range regexp.MustCompile(`env\.(\w+)\.get\b`).FindAllStringSubmatch(block.Text, -1) {
				kv[use[1]] = store{}
			}
			count++
			assert.Equal(t, 200, get(f.load(workers.Script{File: block.Place.String(), Source: []byte(block.Text), KV: kv}), "/").status, block.Place)
		}
	}
	assert.NotZero(t, count)
}

func TestTheManualListsTheClassesThatExist(t *testing.T) {
	var classes, missing []string
	var missingFrom manual.Place
	for _, span := range manual.Read(t).Page("docs/workers.md").JavaScript {
		if span.Text == "caches" {
			missingFrom = span.Place
		}
		if !regexp.MustCompile(`^[A-Z]\w+$`).MatchString(span.Text) || strings.HasSuffix(span.Text, "Error") {
			continue
		}
		if classes = append(classes, span.Text); missingFrom.Line != 0 {
			missing = append(missing, span.Text)
		}
	}
	w := newFixture(t, workers.Options{}).load(workers.Script{Variables: map[string]string{"CLASSES": strings.Join(classes, " ")},
		Source: handling(`return new Response(env.CLASSES.split(" ").filter((name) => !globalThis[name]).join(" "))`)})
	assert.True(t, slices.Contains(classes, "Response") && len(missing) > 0)
	get(w, "/").mustBe(t, 200, strings.Join(missing, " "))
}
