package tenant

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
	"github.com/foreshore-go/foreshore/workers/internal/native"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// newHost returns what the prelude can ask of Go. A script can bend the prelude by changing the
// prototypes under it, so these functions trust their arguments no more than they trust the script.
func (t *tenant) newHost() engine.Value {
	vm := t.vm
	host := vm.NewObject()
	native.Define(vm, host)
	vm.Define(host, "part", func(args *engine.Arguments) (engine.Value, error) { return t.loadPart(vm.String(args[0])) })
	vm.Define(host, "now", func(*engine.Arguments) (engine.Value, error) { return engine.Number(t.now.UnixMilli()), nil })
	vm.Define(host, "owner", func(*engine.Arguments) (engine.Value, error) { return engine.Number(int64(vm.Owner())), nil })
	vm.Define(host, "resume", func(args *engine.Arguments) (engine.Value, error) {
		vm.SetOwner(engine.Owner(args[0].Int()))
		return engine.Undefined, nil
	})
	vm.Define(host, "send", t.hostSend)
	vm.Define(host, "fail", t.hostFail)
	vm.Define(host, "hold", t.hostHold)
	vm.Define(host, "responded", t.hostResponded)
	vm.Define(host, "timer", t.hostTimer)
	vm.Define(host, "cancel", t.hostCancel)
	vm.Define(host, "log", func(args *engine.Arguments) (engine.Value, error) {
		t.log(vm.Owner(), slog.Level(args[0].Int()), vm.Excerpt(args[1]), engine.PlacedFrames(vm.Excerpt(args[2])))
		return engine.Undefined, nil
	})
	return host
}

var (
	errTopLevel = errors.New("fetch, timers and KV can be used only while handling a request, not at the top level")
	errEnded    = errors.New("the request that began this operation has ended")
)

// maxRefusals is how often in a turn the remains of ended requests get an error for their I/O. That
// lets a queue that requests share move on. After it they get no answer, which ends a loop that retries.
const maxRefusals = 64

// current returns the exchange that the script is running for, or nil if that has ended.
func (t *tenant) current() (*exchange, error) {
	if t.vm.Owner() == 0 {
		return nil, errTopLevel
	}
	if x := t.exchanges[int64(t.vm.Owner())]; x != nil || t.refusals >= maxRefusals {
		return x, nil
	}
	t.refusals++
	return nil, errEnded
}

// hostSend is send(kind, number, body, length, texts, data). It returns the ID of a call, or 0 if
// there will be no answer.
func (t *tenant) hostSend(args *engine.Arguments) (engine.Value, error) {
	x, err := t.current()
	if x == nil {
		return engine.Number(0), err
	}
	m := &wire.Message{Kind: wire.Kind(args[0].Int()), Exchange: x.id, Number: args[1].Int(), Body: args[2].Int(), Length: args[3].Int()}
	if !m.Kind.IsCall() && m.Kind != wire.Respond && m.Kind != wire.Discard && m.Kind != wire.End {
		return engine.Undefined, fmt.Errorf("unknown message %d", m.Kind)
	}
	var fit bool
	if m.Texts, fit = t.vm.Strings(args[4], wire.MaxTexts); !fit {
		return engine.Undefined, fmt.Errorf("the URL and headers, or the key, take more than %d bytes", wire.MaxTexts)
	}
	if m.Kind.IsCall() {
		if len(t.calls) >= wire.MaxCalls {
			return engine.Undefined, fmt.Errorf("too many operations in flight: the limit is %d", wire.MaxCalls)
		}
		t.lastCall++
		m.Call = t.lastCall
	}
	t.vm.WithBytes(args[5], func(data []byte) {
		if fit = len(data) <= wire.MaxChunk; fit {
			m.Data = data
			t.send(m)
		}
	})
	if !fit {
		return engine.Undefined, fmt.Errorf("a piece of a body has more than %d bytes", wire.MaxChunk)
	}
	if m.Call != 0 {
		t.calls[m.Call], x.pending = x, append(x.pending, m.Call)
	}
	return engine.Number(m.Call), nil
}

// hostFail is fail(exchange, cause, thrown).
func (t *tenant) hostFail(args *engine.Arguments) (engine.Value, error) {
	e := t.vm.Describe(args[2])
	if err := t.vm.Stopped(); err != nil {
		return engine.Undefined, err
	}
	if x := t.exchanges[args[0].Int()]; x != nil && x.responding {
		cause := min(max(wire.Cause(args[1].Int()), wire.Exception), wire.NoResponse)
		t.send(&wire.Message{Kind: wire.Fail, Exchange: x.id, Number: int64(cause), Texts: []string{e.Message, e.Stack}})
	}
	return t.hostResponded(args)
}

// hostResponded is responded(exchange).
func (t *tenant) hostResponded(args *engine.Arguments) (engine.Value, error) {
	if x := t.exchanges[args[0].Int()]; x != nil && x.responding {
		x.responding = false
		t.ripe = append(t.ripe, x)
	}
	return engine.Undefined, nil
}

// hostHold is hold(exchange, more), which adds a reason to keep an exchange going or takes one away.
func (t *tenant) hostHold(args *engine.Arguments) (engine.Value, error) {
	x := t.exchanges[args[0].Int()]
	switch {
	case x == nil:
	case args[1].Int() != 0:
		x.holds++
	default:
		if x.holds--; x.holds == 0 && !x.responding && (len(t.ripe) == 0 || t.ripe[len(t.ripe)-1] != x) {
			t.ripe = append(t.ripe, x)
		}
	}
	return engine.Undefined, nil
}

// hostTimer is timer(milliseconds). It returns an ID as hostSend does.
func (t *tenant) hostTimer(args *engine.Arguments) (engine.Value, error) {
	x, err := t.current()
	if x == nil {
		return engine.Number(0), err
	}
	id, err := t.startTimer(x, args[0].Int())
	return engine.Number(id), err
}

// hostCancel is cancel(id). A timer is dropped, and a call is still answered.
func (t *tenant) hostCancel(args *engine.Arguments) (engine.Value, error) {
	id := args[0].Int()
	if x := t.calls[id]; x != nil {
		t.send(&wire.Message{Kind: wire.Abort, Exchange: x.id, Call: id})
	} else {
		t.stopTimer(id)
	}
	return engine.Undefined, nil
}
