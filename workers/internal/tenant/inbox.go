package tenant

import (
	"slices"
	"sync"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// An inbox holds a tenant's messages while it computes. The supervisor bounds their number.
type inbox struct {
	arrived chan struct{}
	limit   int64 // of the Data that may wait

	mu       sync.Mutex
	messages []*wire.Message
	size     int64
}

func (in *inbox) put(m *wire.Message) {
	in.mu.Lock()
	switch {
	case m.Kind == wire.Reply && in.size > in.limit:
		m = &wire.Message{Kind: wire.Reject, Exchange: m.Exchange, Call: m.Call, Texts: []string{"more answers are waiting than fit in the Worker's memory"}}
	case m.Kind == wire.Cancel:
		// Or a tenant that falls behind would work through requests that nobody waits for.
		if i := slices.IndexFunc(in.messages, func(r *wire.Message) bool { return r.Kind == wire.Request && r.Exchange == m.Exchange }); i >= 0 {
			in.size -= int64(len(in.messages[i].Data))
			in.messages = slices.Delete(in.messages, i, i+1)
			in.mu.Unlock()
			return
		}
	}
	in.messages = append(in.messages, m)
	in.size += int64(len(m.Data))
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) wake() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

// take returns nil if there is no message.
func (in *inbox) take() *wire.Message {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.messages) == 0 {
		return nil
	}
	m := in.messages[0]
	in.messages[0], in.messages = nil, in.messages[1:]
	in.size -= int64(len(m.Data))
	return m
}
