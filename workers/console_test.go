package workers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/workers"
)

func TestALoggedObjectHidesASecretOfSeveralLines(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Secrets: map[string]string{"KEY": "tide\n\"table\""}, Source: handling(`console.log(env); return new Response("done")`)})
	get(w, "/").mustBe(t, 200, "done")
	f.waitForLog("KEY")
	assert.Contains(t, f.log.String(), "[secret]")
	assert.NotContains(t, f.log.String(), "table")
}

func TestAFailedFetchIsLoggedWithItsPlaceInTheScript(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Limits: workers.Limits{Subrequests: 1}, Source: handling(`for (;;) await fetch(request)`)})
	get(w, "/").mustHave(t, 500, "exception")
	assert.Contains(t, f.log.String(), "TypeError: too many subrequests")
	assert.Contains(t, f.log.String(), "(worker.js:")
}
