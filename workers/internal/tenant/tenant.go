package tenant

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

const (
	// overhead is what a tenant takes beside its heap and source: partly used pages, stacks and tables.
	overhead = 128 << 10
	// sizeStep is the least change of size that is worth a message of its own.
	sizeStep = 1 << 20
)

// A tenant is one loaded script. Only its own goroutine touches it, but for the inbox and the atomics.
type tenant struct {
	id      int64
	sandbox *sandbox
	spec    wire.Spec
	source  string
	inbox   inbox
	frames  []byte // not yet sent

	toldSize   atomic.Int64 // in this realm's last Grown
	isUnwanted atomic.Bool  // Unload has come, perhaps in the middle of a turn

	*realm   // nil after a limit has ended the script, until the next request
	lastCall int64
	now      time.Time // what the script's clock says
	alarm    *time.Timer
	meter    meter
}

// A realm is a run of the script, from its top level on.
type realm struct {
	vm           *engine.VM
	core         entries
	exchanges    map[int64]*exchange
	ripe         []*exchange // that may have ended in this turn
	calls        map[int64]*exchange
	timers       []timer // the first is due first
	rejections   []rejection
	topLevelLogs int
	refusals     int // in this turn, of I/O for requests that have ended
}

// entries are the functions of core.js that Go calls.
type entries struct{ start, begin, answer, settle engine.Value }

func startTenant(s *sandbox, load *wire.Message) *tenant {
	var t *tenant
	select {
	case t = <-s.blank:
	default:
		t = &tenant{sandbox: s}
	}
	t.id, t.source = load.Tenant, string(load.Data)
	specErr := json.Unmarshal([]byte(load.Text(0)), &t.spec)
	t.inbox.arrived, t.inbox.limit = make(chan struct{}, 1), max(t.spec.Memory, wire.MaxDownward)
	go t.guard(func() {
		err := specErr
		if err == nil {
			err = t.load()
		}
		if err != nil {
			t.sendFailure(0, err)
		} else {
			t.send(&wire.Message{Kind: wire.Loaded, Length: t.memory()})
		}
		t.flush()
		go t.guard(t.run) // without the stack that the parser grew
	})
	return t
}

// guard turns a crash of the engine into a Fault. The neighbours can finish their requests, but
// the process is not trusted with new ones.
func (t *tenant) guard(work func()) {
	debug.SetPanicOnFault(true)
	defer func() {
		if cause := recover(); cause != nil {
			t.fault(wire.Crashed, fmt.Sprintf("the engine crashed: %.200v", cause))
		}
	}()
	work()
}

// fault may be called from any goroutine.
func (t *tenant) fault(cause wire.Cause, message string) {
	t.sandbox.out.Send(&wire.Message{Kind: wire.Fault, Tenant: t.id, Number: int64(cause), Texts: []string{message}})
}

func (t *tenant) run() {
	for range t.inbox.arrived {
		for {
			if t.isUnwanted.Load() {
				t.closeRealm()
				t.send(&wire.Message{Kind: wire.Done})
				t.flush()
				return
			}
			m := t.inbox.take()
			if m != nil {
				t.handle(m)
			}
			fired := t.fireTimer() // in turn with messages, so that neither starves the other
			if m == nil && !fired {
				break
			}
			t.queue()
		}
		t.sandbox.out.Flush()
		if t.realm != nil {
			t.setAlarm()
			t.vm.Trim()
		}
	}
}

func (t *tenant) handle(m *wire.Message) {
	if m.Kind == wire.Request {
		t.begin(m)
		return
	}
	if t.realm == nil || t.exchanges[m.Exchange] == nil {
		return
	}
	x := t.exchanges[m.Exchange]
	switch m.Kind {
	case wire.Reply, wire.Reject:
		if t.calls[m.Call] == x {
			t.advanceClock(time.Now())
			t.turn(x, func() error { return t.answer(x, m) })
		}
	case wire.Leave, wire.Cancel:
		x.responding = false
		if m.Kind == wire.Cancel {
			x.holds = 0
		}
		t.turn(x, func() error { return nil })
	}
}

func (t *tenant) advanceClock(to time.Time) {
	if to.After(t.now) {
		t.now = to
	}
}

func (t *tenant) memory() int64 {
	if t.realm == nil {
		return int64(max(len(t.source), 1))
	}
	return t.sizeWith(t.vm)
}

func (t *tenant) sizeWith(vm *engine.VM) int64 { return int64(len(t.source)) + overhead + vm.Size() }

// growth returns a message if the size has changed much, and otherwise nil. It may be called from any goroutine.
func (t *tenant) growth(vm *engine.VM) *wire.Message {
	size, told := t.sizeWith(vm), t.toldSize.Load()
	if max(size-told, told-size) < sizeStep || !t.toldSize.CompareAndSwap(told, size) {
		return nil
	}
	return &wire.Message{Kind: wire.Grown, Tenant: t.id, Length: size}
}

func (t *tenant) send(m *wire.Message) {
	m.Tenant = t.id
	if t.frames = wire.Append(t.frames, m); len(t.frames) > wire.MaxUpward {
		t.flush()
	}
}

func (t *tenant) flush() {
	t.queue()
	t.sandbox.out.Flush()
}

// queue lets the answers of several turns share a write. If the next turn is long, the watchdog sends them.
func (t *tenant) queue() {
	const worthKeeping = 8 << 10
	if len(t.frames) == 0 {
		return
	}
	t.sandbox.out.QueueFrames(t.frames)
	if t.frames = t.frames[:0]; cap(t.frames) > worthKeeping {
		t.frames = nil
	}
}
