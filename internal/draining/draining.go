// Package draining ends responses that would otherwise last for ever, and so keep their server from shutting down.
package draining

import (
	"context"
	"net/http"
	"sync"
)

// Servers remembers each server that it has seen. The zero value is ready, and safe for concurrent use.
type Servers struct {
	mu      sync.Mutex
	serving map[*http.Server]context.Context
}

// Context returns the request's context, which also ends when its server begins to shut down.
func (s *Servers) Context(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	server, ok := ctx.Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return ctx, cancel
	}
	stop := context.AfterFunc(s.whileServing(server), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (s *Servers) whileServing(server *http.Server) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving == nil {
		s.serving = map[*http.Server]context.Context{}
	}
	if s.serving[server] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		s.serving[server] = ctx
		server.RegisterOnShutdown(cancel)
	}
	return s.serving[server]
}
