package upstream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func visit(b *Balancer, times int, target func(i int) string) {
	for i := range times {
		b.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target(i), nil))
	}
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestAPageThatFailsEverywhereEjectsNoOrigin(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, fail := range map[string]http.HandlerFunc{"503": unavailable, "hanging up": hangUp} {
		for _, method := range []Method{RoundRobin, Hash} {
			origins := []Origin{running(t, fail), running(t, fail), running(t, fail)}
			b := build(t, Options{Policy: Policy{Method: method, EjectFor: time.Hour}, Origins: origins})
			visit(b, 40, func(i int) string { return fmt.Sprint("/search?q=", i) })
			assert.Equal(t, 3, b.healthy(time.Now()).size(), "%s, method %d", name, method)
		}
	}
}

func TestOriginsThatFailAPageWhichAnotherServesAreEjected(t *testing.T) {
	b := build(t, Options{Policy: Policy{EjectFor: time.Hour}, Origins: []Origin{running(t, unavailable), running(t, unavailable), saying(t, "c")}})
	visit(b, 40, func(int) string { return "/graphql" })
	assert.Equal(t, only(2), b.healthy(time.Now()))
}

func TestAnOriginThatFailsManyPagesIsEjectedWithNoneToCompare(t *testing.T) {
	standby := saying(t, "b")
	standby.Pool = 1
	b := build(t, Options{Policy: Policy{EjectFor: time.Hour}, Pools: make([]Pool, 2), Origins: []Origin{running(t, unavailable), standby}})
	visit(b, 5, func(i int) string { return fmt.Sprint("/", i) })
	assert.Equal(t, only(1), b.healthy(time.Now()))
}
