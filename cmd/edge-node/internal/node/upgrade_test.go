package node

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/server"
)

// notedPart notes what succeeds. It cannot be reclaimed before freeAt.
type notedPart struct {
	name    string
	notes   *[]string
	isStuck bool
	freeAt  time.Time
}

func (p *notedPart) Release() error {
	if p.isStuck {
		return errors.New(p.name + " is stuck")
	}
	*p.notes = append(*p.notes, "release "+p.name)
	return nil
}

func (p *notedPart) Reclaim() error {
	if time.Now().Before(p.freeAt) {
		return errors.New(p.name + " is locked")
	}
	*p.notes = append(*p.notes, "reclaim "+p.name)
	return nil
}

func TestPartsAreReleasedAndReclaimedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notes []string
		a, b, c := &notedPart{name: "a", notes: &notes}, &notedPart{name: "b", notes: &notes}, &notedPart{name: "c", notes: &notes}
		n := &Node{server: new(server.Server)}
		n.prepareUpgrades()
		for _, part := range []*notedPart{a, b, c} {
			n.onHandOver(part)
		}
		expect := func(want ...string) {
			t.Helper()
			assert.Equal(t, want, notes)
			notes = nil
		}

		a.freeAt = time.Now().Add(time.Second)
		require.NoError(t, n.releaseParts())
		require.NoError(t, n.takeBack())
		expect("release c", "release b", "release a", "reclaim a", "reclaim b", "reclaim c")

		b.isStuck = true
		require.EqualError(t, n.releaseParts(), "b is stuck")
		require.NoError(t, n.takeBack())
		expect("release c", "reclaim c")

		b.isStuck, b.freeAt = false, time.Now().Add(time.Hour)
		require.NoError(t, n.releaseParts())
		require.EqualError(t, n.takeBack(), "b is locked")
		require.NoError(t, n.releaseParts())
		expect("release c", "release b", "release a", "reclaim a", "reclaim c", "release c", "release a")
	})
}

func TestANodeInsideAnotherProgramRefusesAnUpgrade(t *testing.T) {
	c, err := config.ForOrigin("http://127.0.0.1:1")
	require.NoError(t, err)
	c.Node.HTTP, c.Node.DataDir = "127.0.0.1:0", t.TempDir()
	n, err := Start(c, Options{})
	require.NoError(t, err)
	defer n.Close()
	_, err = control.Upgrade(t.Context(), c.Node.DataDir, control.UpgradeRequest{Timeout: time.Second})
	assert.ErrorContains(t, err, "unsupported")
}

// lingeringWriter holds a handler up once it has written its result.
type lingeringWriter struct {
	*httptest.ResponseRecorder
	linger func()
}

func (w lingeringWriter) Flush() {
	if w.Body.Len() > 0 {
		w.linger()
	}
}

func TestAnUpgradeMayFollowAsSoonAsTheResultOfTheLastIsOut(t *testing.T) {
	n := new(succession)
	n.prepareUpgrades()
	var during, after *httptest.ResponseRecorder
	var attempts sync.WaitGroup
	request := func() *http.Request { return httptest.NewRequest(http.MethodPost, "/?timeout=1s", nil) }
	allow := func() error { return nil }
	fail := func(control.UpgradeRequest) (control.Upgraded, error) {
		return control.Upgraded{}, errors.New("it failed")
	}

	n.serveAttempt(lingeringWriter{httptest.NewRecorder(), func() {
		after = httptest.NewRecorder()
		attempts.Go(func() { n.serveAttempt(after, request(), allow, fail) })
		time.Sleep(100 * time.Millisecond)
	}}, request(), allow, func(r control.UpgradeRequest) (control.Upgraded, error) {
		during = httptest.NewRecorder()
		n.serveAttempt(during, request(), allow, fail)
		return fail(r)
	})
	attempts.Wait()
	assert.Contains(t, during.Body.String(), "another upgrade is in progress")
	assert.Contains(t, after.Body.String(), "it failed")
}
