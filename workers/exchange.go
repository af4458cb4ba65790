package workers

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// An exchange is one request to a script, with all that the script does for it. It lasts until both
// the script and the visitor's handler have finished, and either may be first.
type exchange struct {
	worker   *Worker
	visit    visit
	next     http.Handler
	upload   *upload
	instance *instance
	id       int64
	outcome  chan outcome // gets exactly one, once the script has started

	mu            sync.Mutex
	ctx           context.Context // of the script's calls; made by the first
	cancel        context.CancelFunc
	scriptRunning bool
	visitorGone   bool
	decided       bool
	delivered     bool
	overtime      *time.Timer
	bodies        map[int64]*body // by the ID that the script knows
	lastBody      int64
	streams       map[int64]*stream
	fetches       map[int64]context.CancelFunc // by call
	subrequests   int
	kvReads       int
}

type outcome struct {
	response *response
	failure  *failure
}

func newExchange(w *Worker, r *http.Request, next http.Handler) *exchange {
	return &exchange{worker: w, visit: newVisit(r, w.runtime.opts.TrustedProxies), next: next, outcome: make(chan outcome, 1)}
}

// start takes over the caller's hold on the instance, unless it fails.
func (x *exchange) start(in *instance, request *wire.Message) *failure {
	x.instance, x.scriptRunning = in, true
	if f := in.sandbox.enter(x); f != nil {
		x.scriptRunning = false
		return f
	}
	request.Tenant, request.Exchange = in.id, x.id
	in.sandbox.sendRequest(request)
	return nil
}

func (x *exchange) send(m *wire.Message) {
	m.Tenant, m.Exchange = x.instance.id, x.id
	x.instance.sandbox.send(m)
}

func (x *exchange) receive(m *wire.Message) {
	switch m.Kind {
	case wire.Respond:
		response, err := x.parseResponse(m)
		if err != nil {
			x.fail(&failure{cause: wire.NoResponse, detail: x.worker.logText(err.Error())})
			return
		}
		x.decide(outcome{response: response})
	case wire.Fail:
		x.fail(x.worker.failureIn(m))
	case wire.Done:
		x.worker.counters.cpuTime.Add(max(m.Number, 0))
		x.decide(outcome{failure: errNoResponse})
		x.scriptEnded(m.Length)
	case wire.Log:
		x.worker.logLine(x.visit.values, m)
	case wire.Discard:
		x.discard(m.Body)
	case wire.End:
		x.endStream(m)
	case wire.Abort:
		x.abortFetch(m.Call)
	default:
		x.call(m)
	}
}

var errNoResponse = &failure{cause: wire.NoResponse, detail: "the script ended without a response"}

// decide reports whether this is the outcome that the visitor gets.
func (x *exchange) decide(result outcome) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.decided {
		return false
	}
	x.decided = true
	x.outcome <- result
	return !x.visitorGone
}

func (x *exchange) fail(f *failure) {
	if !x.decide(outcome{failure: f}) {
		x.worker.report(f, &x.visit)
	}
}

// abandon ends the script's part without a word from the sandbox.
func (x *exchange) abandon(f *failure) {
	x.fail(f)
	x.scriptEnded(0)
}

func (x *exchange) cancelScript(f *failure) {
	x.abandon(f)
	go x.send(&wire.Message{Kind: wire.Cancel})
}

func (x *exchange) scriptEnded(memory int64) {
	x.mu.Lock()
	wasRunning := x.scriptRunning
	x.scriptRunning = false
	if x.overtime != nil {
		x.overtime.Stop()
	}
	for _, s := range x.streams {
		s.close(errUnfinished)
	}
	last := x.visitorGone
	x.mu.Unlock()
	if !wasRunning {
		return
	}
	x.instance.sandbox.leave(x)
	x.worker.runtime.release(x.instance, memory)
	if last {
		x.cleanUp()
	}
}

func (x *exchange) visitorLeft() {
	x.upload.seal()
	x.mu.Lock()
	x.visitorGone = true
	running := x.scriptRunning
	if running {
		x.overtime = time.AfterFunc(x.worker.script.Limits.WallTime, func() { x.cancelScript(x.outOfTime("finish its waitUntil")) })
		if !x.delivered {
			x.decided = true
			go x.send(&wire.Message{Kind: wire.Leave})
		}
	}
	x.mu.Unlock()
	if !running {
		x.cleanUp()
	}
}

func (x *exchange) cleanUp() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.cancel != nil {
		x.cancel()
	}
	for _, b := range x.bodies {
		b.close()
	}
	x.bodies = nil
}

func (w *Worker) logLine(ctx context.Context, m *wire.Message) {
	level := min(max(slog.Level(m.Number), slog.LevelDebug), slog.LevelError)
	attrs := []slog.Attr{slog.String("text", w.logText(m.Text(0)))}
	if stack := m.Text(1); stack != "" {
		attrs = append(attrs, slog.String("stack", w.logText(stack)))
	}
	w.log.LogAttrs(ctx, level, "Worker's console", attrs...)
}
