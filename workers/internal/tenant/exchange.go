package tenant

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// An exchange is one request. It ends when it is neither responding nor held.
type exchange struct {
	id         int64
	responding bool
	holds      int     // promises given to waitUntil, and bodies being sent
	pending    []int64 // calls and timers
	cpu        time.Duration
	logs       int
}

// What settle in core.js is told of a call.
const (
	replied = iota
	rejected
	dropped // a timer that will not fire
)

func (t *tenant) begin(m *wire.Message) {
	if t.realm == nil {
		if err := t.load(); err != nil {
			t.sendFailure(m.Exchange, err)
			t.send(&wire.Message{Kind: wire.Done, Exchange: m.Exchange, Length: t.memory()})
			return
		}
	}
	x := &exchange{id: m.Exchange, responding: true}
	t.exchanges[x.id] = x
	t.advanceClock(time.Now())
	t.turn(x, func() error {
		outcome, err := t.vm.Call(t.core.begin, engine.Number(x.id), t.vm.NewString(m.Text(0)), t.vm.NewString(m.Text(1)),
			t.vm.NewString(string(m.Data)), engine.Number(m.Body))
		if err == nil {
			err = t.vm.RunJobs()
		}
		if err != nil {
			return err
		}
		return t.call(t.core.answer, engine.Number(x.id), t.vm.Unwrap(outcome))
	})
}

func (t *tenant) dataOf(m *wire.Message) engine.Value {
	if len(m.Data) == 0 {
		return engine.Undefined
	}
	return t.vm.NewBuffer(m.Data)
}

func (t *tenant) call(function engine.Value, args ...engine.Value) error {
	result, err := t.vm.Call(function, args...)
	t.vm.Free(result)
	return err
}

func (t *tenant) answer(x *exchange, m *wire.Message) error {
	t.forgetCall(x, m.Call)
	outcome := int64(replied)
	if m.Kind == wire.Reject {
		outcome = rejected
	}
	return t.call(t.core.settle, engine.Number(m.Call), engine.Number(outcome), t.vm.NewStrings(m.Texts), t.dataOf(m),
		engine.Number(m.Number), engine.Number(m.Body), engine.Number(m.Length))
}

func (t *tenant) forgetCall(x *exchange, id int64) {
	delete(t.calls, id)
	if i := slices.Index(x.pending, id); i >= 0 {
		x.pending = slices.Delete(x.pending, i, i+1)
	}
}

// turn runs the script for one event of x, until it has nothing left to do but wait.
func (t *tenant) turn(x *exchange, event func() error) {
	var ended []*exchange
	t.refusals = 0
	err := t.watched(t.spec.CPUTime, func() error {
		t.chargeOwner(engine.Owner(x.id))
		t.vm.SetOwner(engine.Owner(x.id))
		if err := event(); err != nil {
			return err
		}
		if err := t.runJobs(); err != nil {
			return err
		}
		t.ripe = append(t.ripe, x)
		for over := t.nextOver(); over != nil; over = t.nextOver() {
			ended = append(ended, over)
			if err := t.end(over); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		ended = append(ended, t.abort(cmp.Or(t.meter.payer, x), err)...)
	}
	for _, over := range ended {
		t.send(&wire.Message{Kind: wire.Done, Exchange: over.id, Number: int64(over.cpu), Length: t.memory()})
	}
	if t.realm != nil {
		if m := t.growth(t.vm); m != nil {
			t.send(m)
		}
	}
}

// nextOver returns an exchange that has finished, or that nothing could ever wake.
func (t *tenant) nextOver() *exchange {
	for len(t.ripe) > 0 {
		x := t.ripe[len(t.ripe)-1]
		t.ripe = t.ripe[:len(t.ripe)-1]
		if !x.responding && x.holds <= 0 && t.exchanges[x.id] == x {
			return x
		}
	}
	if len(t.calls)+len(t.timers) == 0 {
		for _, x := range t.exchanges {
			return x
		}
	}
	return nil
}

// end rejects the calls that x leaves behind, as another request may be waiting on one.
func (t *tenant) end(x *exchange) error {
	delete(t.exchanges, x.id)
	if len(x.pending) == 0 {
		return nil
	}
	t.timers = slices.DeleteFunc(t.timers, func(tm timer) bool { return tm.owner == x })
	t.vm.SetOwner(engine.Owner(x.id))
	for _, id := range x.pending {
		outcome := int64(dropped)
		if t.calls[id] != nil {
			outcome = rejected
			delete(t.calls, id)
			t.send(&wire.Message{Kind: wire.Abort, Exchange: x.id, Call: id})
		}
		why := t.vm.NewStrings([]string{errEnded.Error()})
		if err := t.call(t.core.settle, engine.Number(id), engine.Number(outcome), why); err != nil {
			return err
		}
	}
	return t.runJobs()
}

// abort fails every exchange and discards the realm: a script that was stopped halfway may have
// left its globals in any state.
func (t *tenant) abort(culprit *exchange, err error) (ended []*exchange) {
	if t.exchanges[culprit.id] == nil {
		t.sendFailure(culprit.id, err) // so that it is logged
	}
	for _, x := range t.exchanges {
		if x == culprit {
			t.sendFailure(x.id, err)
		} else {
			t.sendFailure(x.id, fmt.Errorf("the Worker was restarted for another request: %w", err))
		}
		ended = append(ended, x)
	}
	t.closeRealm()
	return ended
}

// A limitError says which limit ended a script.
type limitError struct {
	cause   wire.Cause
	message string
}

func (e *limitError) Error() string { return e.message }

// limitError explains the engine's errors. verdict is why the watchdog interrupted, if it did.
func (t *tenant) limitError(err error, verdict wire.Cause, budget time.Duration) error {
	switch {
	case errors.Is(err, engine.ErrOutOfMemory), errors.Is(err, engine.ErrInterrupted) && verdict == wire.OutOfMemory:
		return &limitError{wire.OutOfMemory, fmt.Sprintf("the script needed more than its %d bytes of memory", t.spec.Memory)}
	case errors.Is(err, engine.ErrInterrupted):
		return &limitError{wire.OutOfCPU, fmt.Sprintf("the script needed more than its %v of CPU time", budget.Round(time.Millisecond))}
	}
	return err
}

func (t *tenant) sendFailure(exchange int64, err error) {
	m := &wire.Message{Kind: wire.Fail, Exchange: exchange, Number: int64(wire.Exception), Texts: []string{err.Error()}}
	if limit, ok := errors.AsType[*limitError](err); ok {
		m.Number = int64(limit.cause)
	} else if exception, ok := errors.AsType[*engine.Exception](err); ok {
		m.Texts = append(m.Texts, exception.Stack)
	}
	t.send(m)
}
