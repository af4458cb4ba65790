package workers

import (
	"context"
	"errors"
	"fmt"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// An operation is the part of a script's call that may wait.
type operation func(ctx context.Context) (*wire.Message, error)

// call starts what a script asked for. Bodies change hands before it returns, so in the order in
// which the script handed them over.
func (x *exchange) call(m *wire.Message) {
	w := x.worker
	inFlight := w.calls.Add(1)
	if inFlight > 2*wire.MaxCalls { // a sandbox holds itself to half of that, but does not count calls of ended requests
		w.calls.Add(-1)
		x.cancelScript(&failure{cause: wire.Busy, detail: "the Worker has too many operations in flight"})
		return
	}
	ctx := x.context()
	run, err := x.prepare(ctx, m)
	go func() {
		var reply *wire.Message
		if err == nil {
			reply, err = run(ctx)
		}
		w.calls.Add(-1)
		if err != nil {
			x.send(&wire.Message{Kind: wire.Reject, Call: m.Call, Texts: []string{err.Error()}})
		} else if reply != nil {
			x.reply(m, reply)
		}
	}()
}

func (x *exchange) reply(call, reply *wire.Message) {
	reply.Kind, reply.Call = wire.Reply, call.Call
	x.send(reply)
}

func (x *exchange) prepare(ctx context.Context, m *wire.Message) (operation, error) {
	switch m.Kind {
	case wire.Fetch:
		return x.prepareFetch(ctx, m)
	case wire.Read:
		return x.prepareRead(m)
	case wire.Write:
		return x.prepareWrite(m)
	case wire.Get, wire.List:
		return x.prepareKV(m)
	}
	return nil, fmt.Errorf("unknown call %d", m.Kind)
}

func (x *exchange) context() context.Context {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx == nil {
		x.ctx, x.cancel = context.WithCancel(context.WithValue(x.visit.values, chainKey{}, x.visit.chain))
		if !x.scriptRunning {
			x.cancel() // it ended while its call was being read
		}
	}
	return x.ctx
}

// spend counts one more of something that a request has only so many of.
func (x *exchange) spend(used *int, limit int, what string) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if *used >= limit {
		return fmt.Errorf("too many %s: the limit is %d for one request", what, limit)
	}
	*used++
	return nil
}

var errEnded = errors.New("the request has ended")

func takeSlot(ctx context.Context, slots chan struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errEnded
	}
}
