package quicksilver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// follow keeps a replica on a stream. It tries the upstreams in turn, and pauses after each round that fails.
func (s *Store) follow(ctx context.Context) {
	last, failed := "", 0
	for ctx.Err() == nil {
		attempt, cancel := context.WithCancelCause(ctx)
		upstream, count := s.link.begin(last, cancel)
		if rounds := failed / count; rounds > 0 && failed%count == 0 {
			pause := min(s.opts.Heartbeat/32<<min(rounds, 6), 2*s.opts.Heartbeat)
			sleep(attempt, pause/2+rand.N(pause/2))
		}
		started := time.Now()
		err := s.stream(attempt, cancel, upstream)
		if cause := context.Cause(attempt); cause != nil {
			err = cause
		}
		cancel(nil)
		if _, current := s.link.state(); current != "" && time.Since(started) > s.opts.Heartbeat {
			failed = 0
		}
		if errors.Is(err, errReconnect) || ctx.Err() != nil {
			last, failed, err = "", 0, nil
		} else {
			last, failed, err = upstream, failed+1, fmt.Errorf("%s: %w", upstream, err)
		}
		if s.link.ended(upstream, err) {
			s.log.Warn("cannot follow an upstream", "error", err)
		}
	}
}

// begin picks the upstream after last.
func (l *link) begin(last string, cancel context.CancelCauseFunc) (upstream string, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.upstreams, l.next)
	if i < 0 {
		i = (slices.Index(l.upstreams, last) + 1) % len(l.upstreams)
	}
	l.next, l.trying, l.cancel = "", l.upstreams[i], cancel
	return l.trying, len(l.upstreams)
}

func (s *Store) newRequest() wire.Request {
	v := s.view.Load()
	acks, _ := s.acks.list()
	return wire.Request{
		Process: s.process, Database: v.Database, Head: v.Head, HasKeys: v.hasKeys(), NeedsSnapshot: s.health.damaged() != nil,
		NewestEpoch: s.newestEpoch.Load(), Heartbeat: s.opts.Heartbeat, Acks: acks,
	}
}

// reply is an upstream's answer, whose first frame has been read.
type reply struct {
	wire.Status
	frames *wire.Reader
	body   io.Closer
}

// ask sends a request. It calls cancel, which must end ctx, if the upstream ever keeps it waiting too long.
func (s *Store) ask(ctx context.Context, cancel context.CancelCauseFunc, upstream string, request wire.Request) (reply, error) {
	// The first answer may need a handshake or two.
	watched := &watchedBody{patience: max(s.opts.patience(), time.Second)}
	watched.timer = time.AfterFunc(watched.patience, func() { cancel(errors.New("it has gone silent")) })
	// Send drops one final slash, which a route may need.
	body, key, err := s.endpoint.Send(ctx, upstream+"/", request.Encode())
	if watched.timer.Stop(); err != nil {
		return reply{}, err
	}
	watched.body = body
	r := reply{frames: wire.NewReader(watched, key), body: body}
	kind, payload, err := r.frames.Next()
	if err == nil && kind != wire.KindStatus {
		err = fmt.Errorf("%w: the reply does not start with a status", ErrCorrupt)
	}
	if err == nil {
		r.Status, err = wire.DecodeStatus(payload)
	}
	if err != nil {
		body.Close()
		return reply{}, err
	}
	if watched.patience = s.opts.patience(); r.Verdict == wire.SendSnapshot {
		watched.patience = max(watched.patience, time.Second)
	}
	if r.Database == s.view.Load().Database {
		s.hearOfEpoch(r.NewestEpoch)
	}
	return r, nil
}

// watchedBody runs its timer only while it waits, so that the replica's own work is not taken for silence.
type watchedBody struct {
	body     io.Reader
	timer    *time.Timer
	patience time.Duration
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.patience)
	defer w.timer.Stop()
	return w.body.Read(p)
}

func refusal(request wire.Request, status wire.Status) error {
	own, theirs := request.Head.Position, status.Head
	switch status.Verdict {
	case wire.SendLog, wire.SendSnapshot:
		return nil
	case wire.Behind:
		return fmt.Errorf("it is at %v, behind this replica at %v", theirs, own)
	case wire.Loop:
		return fmt.Errorf("it gets its data from this replica, or is %d levels below the root", wire.MaxDepth)
	case wire.Foreign:
		return fmt.Errorf("%w: it has database %v, and this replica %v", ErrDiverged, status.Database, request.Database)
	case wire.Forked:
		return fmt.Errorf("%w: its log, at %v, does not pass through this replica's at %v: if its files were copied back, promote it", ErrDiverged, theirs, own)
	case wire.Emptied:
		return fmt.Errorf("%w: its new epoch has no keys", ErrDiverged)
	}
	return errors.New("it has no data, no files or no room for a follower")
}

// stream follows one upstream until something fails.
func (s *Store) stream(ctx context.Context, cancel context.CancelCauseFunc, upstream string) error {
	s.link.mu.Lock()
	resync := s.link.resync
	s.link.mu.Unlock()
	request := s.newRequest()
	request.Follow, request.TakesAnything = true, resync != nil
	r, err := s.ask(ctx, cancel, upstream, request)
	if err != nil {
		return err
	}
	defer r.body.Close()
	if err := refusal(request, r.Status); err != nil {
		return err
	}
	s.link.mu.Lock()
	s.link.above = r.Path
	s.link.mu.Unlock()
	if r.Verdict == wire.SendSnapshot {
		if err := s.bootstrap(ctx, r.frames, request, resync); err != nil {
			return fmt.Errorf("taking a snapshot: %w", err)
		}
	}
	s.link.news.raise() // whatever came while it was connecting
	for err == nil {
		var kind wire.Kind
		var payload []byte
		switch kind, payload, err = r.frames.Next(); {
		case errors.Is(err, io.EOF):
			err = errors.New("it ended the stream")
		case err != nil:
		case kind == wire.KindEntries:
			err = s.takeEntries(ctx, payload)
		case kind == wire.KindStatus:
			err = s.takeHeartbeat(upstream, payload)
		default:
			err = fmt.Errorf("%w: a frame of kind %d is out of place", ErrCorrupt, kind)
		}
	}
	return err
}

func (s *Store) takeEntries(ctx context.Context, payload []byte) error {
	entries, err := wire.DecodeEntries(payload)
	if err != nil || len(entries) == 0 {
		return err
	}
	v := s.view.Load()
	if v.cache == nil {
		return fmt.Errorf("%w: entries came before any snapshot", ErrCorrupt)
	}
	head := v.Head
	for _, entry := range entries {
		if !entry.Follows(head) {
			return fmt.Errorf("%w: entry %v does not follow %v", ErrCorrupt, entry.Position, head.Position)
		}
		head = entry.Mark
	}
	for ; s.isBacklogged(v, 1); v = s.view.Load() {
		if err := awaitChange(ctx, v); err != nil {
			return err
		}
	}
	s.show(entries)
	s.hearOfEpoch(head.Epoch)
	return nil
}

func (s *Store) takeHeartbeat(upstream string, payload []byte) error {
	status, err := wire.DecodeStatus(payload)
	if err != nil {
		return err
	}
	if slices.Contains(status.Path, s.process) {
		return refusal(wire.Request{}, wire.Status{Verdict: wire.Loop})
	}
	v := s.view.Load()
	if status.Database == v.Database {
		s.hearOfEpoch(status.NewestEpoch)
	}
	if s.link.hear(upstream, status, v.Head.Epoch >= s.newestEpoch.Load()) {
		s.log.Info("following an upstream", "upstream", upstream, "position", positionOf(v.Head))
	}
	return nil
}

// bootstrap replaces the replica's data with a snapshot. The old data is served until the new has passed every check.
func (s *Store) bootstrap(ctx context.Context, frames *wire.Reader, request wire.Request, resync chan struct{}) error {
	builder, err := s.receiveSnapshot(ctx, frames)
	if err != nil {
		return err
	}
	defer builder.Abandon()
	// The upstream may have changed between its verdict and its snapshot.
	history := builder.History()
	isOwn := cmp.Or(request.Database, history.Database) == history.Database
	if resync == nil && (!isOwn || history.Head.Compare(request.Head.Position) < 0) {
		return errors.New("it is not the one that was offered")
	}
	local := s.local(false)
	if resync != nil {
		local.NewestEpoch, local.FreshAt = 0, time.Time{}
	}
	if err := builder.Finish(local); err != nil {
		return err
	}
	if resync != nil {
		s.newestEpoch.Store(0)
	}
	if err := s.install(); err != nil {
		return err
	}
	s.counters.bootstraps.Add(1)
	s.log.Info("took a snapshot", "position", positionOf(history.Head))
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	if resync != nil && s.link.resync == resync {
		s.link.resync = nil
		close(resync)
	}
	return nil
}
