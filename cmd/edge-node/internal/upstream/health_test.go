package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThresholds(t *testing.T) {
	for results, want := range map[string]string{
		"+--+---+-++": "++++++----+",
		"-++":         "--+", // the first check decides alone
	} {
		h, check, got := new(health), Check{}.withDefaults(), ""
		for _, result := range results {
			h.noteCheck(map[rune]string{'-': "fault"}[result], &check)
			got += map[bool]string{true: "-", false: "+"}[h.isDown]
		}
		assert.Equal(t, want, got, results)
	}
}

func TestWhatACheckAccepts(t *testing.T) {
	b := build(t, Options{Origins: []Origin{running(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/silent":
			<-r.Context().Done()
		case "/long":
			fmt.Fprint(w, "start", strings.Repeat(" ", maxCheckedBody), "end")
		default:
			fmt.Fprint(w, r.Host, r.RequestURI)
		}
	})}})
	for _, tc := range []struct {
		Check
		fault string
	}{
		{Check{Path: "/a?b", Host: "shop.example", Contains: "shop.example/a?b"}, ""},
		{Check{Path: "/", Contains: "ready"}, "the body lacks the expected text"},
		{Check{Path: "/moved"}, "status 302"},
		{Check{Path: "/moved", Statuses: []StatusRange{{200, 200}, {300, 399}}}, ""},
		{Check{Path: "/long", Contains: "start"}, ""},
		{Check{Path: "/long", Contains: "end"}, "the body lacks the expected text"},
		{Check{Path: "/silent", Timeout: 10 * time.Millisecond}, "no whole answer within 10ms"},
	} {
		check := tc.withDefaults()
		assert.Equal(t, tc.fault, check.run(t.Context(), b.members[0].proxy), "%+v", tc)
	}
}

func TestOnlyTheStatusesOfADeadServerEject(t *testing.T) {
	for status, want := range map[int]State{404: Healthy, 500: Healthy, 502: Ejected, 503: Ejected, 504: Ejected} {
		failing := running(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		b := build(t, Options{Policy: Policy{EjectAfter: 2, EjectFor: time.Hour}, Origins: []Origin{failing, saying(t, "b")}})
		assert.Equal(t, "b", get(b)+get(b), "an answer is not retried")
		assert.Equal(t, Healthy, b.Stats().Origins[0].State)
		get(b)
		assert.Equal(t, want, b.Stats().Origins[0].State, status)
	}
}

func TestTheLastHealthyOriginIsNotEjected(t *testing.T) {
	b, now := build(t, Options{Origins: weighing(t, 1, 1, 1)}), time.Now()
	b.members[2].isDown = true
	for range 10 {
		for _, m := range b.members {
			b.noteFailure(m, "fault", false, now)
		}
	}
	assert.Equal(t, only(1), b.healthy(now))
}

func TestAnEjectionLengthensUntilASuccess(t *testing.T) {
	b, now := build(t, Options{Policy: Policy{EjectAfter: 2, EjectFor: time.Second}, Origins: weighing(t, 1, 1)}), time.Now().Add(-time.Hour)
	m := b.members[0]
	fail := func() (seconds int) {
		for b.noteFailure(m, "fault", false, now); m.state(now) == Ejected; now = now.Add(time.Second) {
			seconds++
		}
		return seconds
	}
	assert.Equal(t, []int{0, 1, 2, 4, 8, 8}, []int{fail(), fail(), fail(), fail(), fail(), fail()})
	b.noteAnswer(m, 0, http.StatusOK)
	assert.Equal(t, []int{0, 1}, []int{fail(), fail()})
	b.opts.EjectAfter = Off
	assert.Zero(t, fail())
}

func TestAnOriginThatInsistsOnHTTPSPassesItsCheck(t *testing.T) {
	b := build(t, Options{Origins: []Origin{running(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Forwarded-Proto") != "https" {
			http.Redirect(w, r, "https://shop.example/", http.StatusMovedPermanently)
		}
	})}})
	check := Check{Path: "/"}.withDefaults()
	assert.Empty(t, check.run(t.Context(), b.members[0].proxy))
}
