package workers_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/foreshore-go/foreshore/workers"
)

func TestMain(m *testing.M) {
	workers.RunIfChild()
	os.Exit(m.Run())
}

// A fixture is a Runtime with one shared sandbox, so that all its Workers are neighbours.
type fixture struct {
	*workers.Runtime
	t   *testing.T
	log logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newFixture(t *testing.T, opts workers.Options) *fixture {
	t.Helper()
	f := &fixture{t: t}
	opts.Processes = 1
	opts.Logger = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	if f.Runtime, err = workers.New(opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the log:\n%.6000s", f.log.String())
		}
	})
	return f
}

// skipIfShort is for tests that the race detector would make slow, or whose sizes it would change.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it computes a lot")
	}
}

// handling returns a module whose fetch handler has this body.
func handling(body string) []byte {
	return []byte("export default { async fetch(request, env, ctx) {\n" + body + "\n} }")
}

func (f *fixture) load(script workers.Script) *workers.Worker {
	f.t.Helper()
	w, err := f.Load(f.t.Context(), script)
	if err != nil {
		f.t.Fatal(err)
	}
	return w
}

func (f *fixture) waitForLog(text string) {
	f.t.Helper()
	eventually(f.t, "the log has "+text, func() bool { return strings.Contains(f.log.String(), text) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never became true that %s", what)
		}
	}
}

// origin says what it was asked.
var origin = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, "origin "+r.URL.Path)
})

type answer struct {
	status int
	body   string
}

func ask(h http.Handler, r *http.Request) answer {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, r)
	return answer{recorder.Code, strings.TrimSpace(recorder.Body.String())}
}

func get(w *workers.Worker, path string) answer {
	return ask(w.Handler(origin), httptest.NewRequest(http.MethodGet, "http://shop.example"+path, nil))
}

func (a answer) mustBe(t *testing.T, status int, body string) {
	t.Helper()
	if a.status != status || a.body != body {
		t.Fatalf("got %d %.300q, want %d %.300q", a.status, a.body, status, body)
	}
}

func (a answer) mustHave(t *testing.T, status int, part string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, part) {
		t.Fatalf("got %d %.300q, want %d with %q", a.status, a.body, status, part)
	}
}

// A gate is a next handler that holds requests until it is opened.
type gate struct {
	entered chan string
	open    chan struct{}
}

func newGate() *gate { return &gate{entered: make(chan string, 2000), open: make(chan struct{})} }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.entered <- r.URL.Path
	select {
	case <-g.open:
		origin(w, r)
	case <-r.Context().Done():
	}
}

func (g *gate) ask(w *workers.Worker, path string) <-chan answer {
	result := make(chan answer, 1)
	go func() {
		result <- ask(w.Handler(g), httptest.NewRequest(http.MethodGet, "http://shop.example"+path, nil))
	}()
	return result
}
