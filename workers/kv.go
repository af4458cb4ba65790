package workers

import (
	"context"
	"errors"
	"fmt"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

const (
	maxKVReads   = 1000 // for one request
	maxKVKey     = 512
	maxKVValue   = 8 << 20
	maxKVListing = 1000
)

func (x *exchange) prepareKV(m *wire.Message) (operation, error) {
	w := x.worker
	store := w.script.KV[m.Text(0)]
	if store == nil {
		return nil, fmt.Errorf("there is no KV binding %q", m.Text(0))
	}
	if len(m.Text(1)) > maxKVKey || len(m.Text(2)) > maxKVKey {
		return nil, fmt.Errorf("a KV key, prefix or cursor has more than %d bytes", maxKVKey)
	}
	if err := x.spend(&x.kvReads, maxKVReads, "KV reads"); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (*wire.Message, error) {
		if err := takeSlot(ctx, w.kvSlots); err != nil {
			return nil, err
		}
		// The slot is held until the value is sent, which bounds the values in memory.
		defer func() { <-w.kvSlots }()
		reply, err := readKV(ctx, store, m)
		if err != nil {
			if ctx.Err() == nil {
				w.log.Error("reading a KV binding", "binding", m.Text(0), "error", err)
			}
			return nil, errors.New("the KV store could not be read") // its error is not the script's to see
		}
		x.reply(m, reply)
		return nil, nil
	}, nil
}

func readKV(ctx context.Context, store KV, m *wire.Message) (reply *wire.Message, err error) {
	defer func() { // as net/http would, had the store been called in the handler
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	reply = &wire.Message{}
	var flag bool
	if m.Kind == wire.Get {
		reply.Data, flag, err = store.Get(ctx, m.Text(1))
	} else {
		limit := int(min(max(m.Number, 1), maxKVListing))
		reply.Texts, err = store.List(ctx, m.Text(1), m.Text(2), limit+1)
		flag = len(reply.Texts) <= limit
		reply.Texts = reply.Texts[:min(len(reply.Texts), limit)]
	}
	if flag {
		reply.Number = 1
	}
	if size := len(reply.Data) + wire.TextsSize(reply.Texts); size > maxKVValue {
		return nil, fmt.Errorf("the answer has %d bytes, and the limit is %d", size, maxKVValue)
	}
	return reply, err
}
