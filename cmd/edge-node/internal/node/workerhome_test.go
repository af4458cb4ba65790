package node_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache/ring"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// twoNodes starts a data centre, and returns first the node that the ring gives the site "shop".
func twoNodes(t *testing.T, handler http.HandlerFunc, atHome, away []tweak) (home, other *edge) {
	names := []string{"dc-1", "dc-2"}
	r, err := ring.New([]ring.Server{{Name: names[0], Weight: 1}, {Name: names[1], Weight: 1}})
	require.NoError(t, err)
	if r.Lookup("shop") != names[0] {
		names[0], names[1] = names[1], names[0]
	}
	url := startOrigin(t, handler)
	home = frontURL(t, url, append(atHome, joining(names[0], nil, 0))...)
	other = frontURL(t, url, append(away, joining(names[1], []*edge{home}, 0))...)
	for _, e := range []*edge{home, other} {
		eventually(t, func() bool { return len(e.Status().Cluster.Members) == 2 })
	}
	return home, other
}

// awaitForwarding returns the Worker's figures once a request has gone to its home.
func (e *edge) awaitForwarding() *edgecode.WorkerStats {
	v := e.visitor("plain")
	require.Eventually(e.t, func() bool { v.read("/"); return e.worker().Forwarded+e.worker().ForwardFailures > 0 }, patience, brief)
	return e.worker()
}

func TestARarelyUsedWorkerRunsOnOneNode(t *testing.T) {
	t.Parallel()
	var messages lockedBuffer
	ticker, lines := events()
	site := withScripted(t, scripted{
		name: "shop", keys: `waf: {rules: [{id: no-admin, expression: 'http.request.uri.path eq "/admin"', action: block}]}`,
		fetch: `if (url.pathname === "/throw") throw new Error("oh"); return fetch(request, {headers: {"x-url": request.url}})`,
	})
	home, other := twoNodes(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			ticker(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Header.Get("X-Url"), " ", r.Header.Get("X-Forwarded-For"), " ", string(body))
	}, []tweak{site, logTo(&messages)}, []tweak{site})
	before := other.awaitForwarding()

	body := cachetest.Body("upload", 300_000)
	for _, protocol := range protocols {
		want := "https://shop.example/a%2Fb?c 127.0.0.1 " + body
		if protocol == "plain" {
			want = strings.Replace(want, "https", "http", 1)
		}
		response := other.visitor(protocol).send(http.MethodPost, "/a%2Fb?c", strings.NewReader(body))
		assert.True(t, want == text(t, response), protocol)
		assert.Empty(t, response.Header.Get(edgecode.ReportField))
	}
	v := other.visitor("h2")
	assert.Equal(t, http.StatusForbidden, v.visit("/admin").StatusCode)
	in := bufio.NewReader(v.visit("/events").Body)
	lines <- "tick"
	expectLine(t, in, "tick")
	close(lines)

	response := v.visit("/throw")
	assert.Contains(t, text(t, response), "threw an exception")
	assert.Contains(t, messages.String(), "request_id="+response.Header.Get("X-Request-Id"))
	other.awaitIdle()
	assert.EqualValues(t, 1, other.Status().Sites[0].Failures["worker"], "the node that has the visitor counts it")
	assert.Empty(t, home.Status().Sites[0].Failures)
	assert.Equal(t, before.Requests, other.worker().Requests)
	assert.Equal(t, before.Forwarded+7, home.worker().Requests)

	t.Log("a busy one runs where its requests arrive")
	eventually(t, func() bool { v.read("/"); return other.worker().Requests > before.Requests })
	forwarded := other.worker().Forwarded
	v.read("/")
	assert.Equal(t, forwarded, other.worker().Forwarded)
}

func TestAWorkerRunsHereIfItsHomeCannotRunIt(t *testing.T) {
	t.Parallel()
	saying := func(word string) []tweak {
		return []tweak{withWorker(t, fmt.Sprintf(`return new Response(%q + await request.text())`, word))}
	}
	t.Run("it has another version", func(t *testing.T) {
		t.Parallel()
		home, other := twoNodes(t, echoBody, saying("old "), saying("new "))
		v := other.visitor("h2")
		require.Eventually(t, func() bool {
			assert.Equal(t, "new order", text(t, v.send(http.MethodPost, "/", strings.NewReader("order"))))
			return other.worker().ForwardFailures == 1
		}, patience, brief)
		assert.Zero(t, home.worker().Requests)
	})
	t.Run("it is gone", func(t *testing.T) {
		t.Parallel()
		same := saying("same ")
		home, other := twoNodes(t, echoBody, same, same)
		require.Positive(t, other.awaitForwarding().Forwarded)
		home.Close()
		// Until the node has noticed that its connection is dead, only what is safe to repeat is sure of an answer.
		assert.Equal(t, "same ", other.visitor("h2").read("/"))
		assert.Equal(t, "same order", text(t, other.visitor("h2").send(http.MethodPost, "/", strings.NewReader("order"))))
	})
}

func TestAPostIsNotRunAgainWhenItsHomeDies(t *testing.T) {
	t.Parallel()
	posts, site := make(chan struct{}, 2), []tweak{withWorker(t, passesOn)}
	home, other := twoNodes(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodPost {
			posts <- struct{}{}
			<-r.Context().Done()
		}
	}, site, site)
	require.Positive(t, other.awaitForwarding().Forwarded)
	go func() {
		<-posts
		home.Close()
	}()
	assert.GreaterOrEqual(t, other.visitor("h2").send(http.MethodPost, "/", strings.NewReader("order")).StatusCode, http.StatusInternalServerError)
	assert.Empty(t, posts)
}

func TestAPeersRequestEntersAtTheCache(t *testing.T) {
	t.Parallel()
	site := []tweak{withWorker(t, `return new Response(await (await fetch(request)).text() + "!")`)}
	home, other := twoNodes(t, cachetest.NewOrigin(fresh).ServeHTTP, site, site)
	v, visits := home.visitor("h2"), 0
	eventually(t, func() bool {
		visits++
		assert.Equal(t, fmt.Sprint("response ", visits, "!"), v.read(fmt.Sprint("/", visits)))
		return other.Status().Cache.Objects > 0
	})
	assert.EqualValues(t, visits, home.worker().Requests)
	assert.Zero(t, other.worker().Requests)
}
