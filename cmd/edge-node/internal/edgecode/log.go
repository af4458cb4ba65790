package edgecode

import (
	"context"
	"log/slog"

	"golang.org/x/time/rate"
)

// A Worker may log so many errors a second, and at once, and as many other lines.
const (
	lineRate  = 10
	lineBurst = 100
)

// scriptLog keeps one Worker from flooding the node's log, and ties its failures to their error pages.
type scriptLog struct {
	slog.Handler
	host *Host
	// These are nil for the runtime's own messages.
	errors, others *rate.Limiter
}

// WithAttrs is called once for each Worker.
func (l *scriptLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &scriptLog{l.Handler.WithAttrs(attrs), l.host, newAllowance(), newAllowance()}
}

func newAllowance() *rate.Limiter { return rate.NewLimiter(rate.Limit(lineRate), lineBurst) }

func (l *scriptLog) Handle(ctx context.Context, record slog.Record) error {
	allowance := l.others
	if record.Level >= slog.LevelError {
		allowance = l.errors
	}
	if allowance != nil && !allowance.Allow() {
		l.host.unlogged.Add(1)
		return nil
	}
	if id := l.host.opts.RequestID(ctx); id != "" {
		record = record.Clone()
		record.AddAttrs(slog.String("request_id", id))
	}
	return l.Handler.Handle(ctx, record)
}
