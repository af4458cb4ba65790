package quicksilver

import (
	"context"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

const (
	maxFollowers = 4096
	// stallTimeout is how long a follower may take to read the next 64 KiB.
	stallTimeout = 30 * time.Second
)

// Handler feeds replicas that have the token, at any path. It cannot be used to write. Each follower
// has one long response, which a proxy on the way must not buffer. At most 4,096 are fed at once,
// and one that stops reading is dropped after 30 seconds. Streams end when their server shuts down.
func (s *Store) Handler() http.Handler { return http.HandlerFunc(s.serveFollower) }

func (s *Store) serveFollower(w http.ResponseWriter, r *http.Request) {
	payload, key := s.endpoint.Accept(w, r)
	if key == nil {
		return
	}
	request, err := wire.DecodeRequest(payload)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	current := s.shift.Load()
	status := s.judge(request)
	if request.Follow && status.Verdict.Sends() {
		defer s.counters.followers.Add(-1)
		if s.counters.followers.Add(1) > maxFollowers || current.ctx.Err() != nil {
			status.Verdict = wire.Unready
		}
	}
	out := &response{w: w, control: http.NewResponseController(w)}
	frames := wire.NewWriter(out, key)
	if frames.Write(wire.KindStatus, status.Encode()) != nil || !request.Follow || !status.Verdict.Sends() {
		return
	}
	ctx, cancel := s.servers.Context(r)
	defer cancel()
	defer out.finish()
	defer context.AfterFunc(current.ctx, cancel)()
	defer context.AfterFunc(ctx, out.interrupt)()
	at := request.Head
	if status.Verdict == wire.SendSnapshot {
		if at, err = s.sendSnapshot(ctx, frames); err != nil {
			s.log.Warn("could not send a snapshot", "follower", r.RemoteAddr, "error", err)
			return
		}
	}
	err = s.sendLog(ctx, frames, out, at, max(request.Heartbeat, minHeartbeat))
	s.log.Debug("a follower's stream ended", "follower", r.RemoteAddr, "error", err)
}

// judge takes a follower's news, and decides what can be done for it.
func (s *Store) judge(request wire.Request) wire.Status {
	if v := s.view.Load(); request.Database == v.Database {
		wasFenced := s.fence(v) != nil
		s.hearOfEpoch(request.NewestEpoch)
		if err := s.fence(s.view.Load()); err != nil && !wasFenced {
			s.log.Error("this root takes no more writes", "error", err)
		}
		s.takeAcks(request.Acks)
	}
	v, comparison := s.compare(request.Head)
	status := s.status(v)
	if v.reader == nil {
		status.Verdict = wire.Unready
		return status
	}
	status.Verdict = wire.Upstream{History: v.History, IsRoot: v.isRoot, HasKeys: v.hasKeys(), Path: status.Path, FollowersHead: comparison}.Judge(request)
	switch {
	case status.Verdict == wire.SendSnapshot && s.health.damaged() != nil:
		status.Verdict = wire.Unready
	case request.Follow && (status.Verdict == wire.Forked || status.Verdict == wire.Foreign || status.Verdict == wire.Emptied):
		s.counters.refusals.Add(1)
	}
	return status
}

func (s *Store) status(v *view) wire.Status {
	return wire.Status{
		Verdict: wire.SendLog, Database: v.Database, Head: v.Head.Position, NewestEpoch: s.newestEpoch.Load(),
		Staleness: s.staleness(v), Path: append(s.link.path(), s.process),
	}
}

// sendLog sends entries as they come, and a heartbeat whenever one is due and the follower has them all.
func (s *Store) sendLog(ctx context.Context, frames *wire.Writer, out *response, at record.Mark, heartbeat time.Duration) error {
	// Over HTTP/2 a deadline ends even an idle stream, so heartbeats must come sooner.
	ticker := time.NewTicker(min(heartbeat, stallTimeout/2))
	defer ticker.Stop()
	for isDue := true; ctx.Err() == nil; {
		// The staleness is taken first, so that it never speaks of entries that are not sent before it.
		var status wire.Status
		if isDue {
			status = s.status(s.view.Load())
		}
		measured, v := time.Now(), s.view.Load()
		for at != v.Head && ctx.Err() == nil {
			entries, err := s.entriesAfter(v, at)
			if err == nil {
				err = frames.WriteEntries(entries)
			}
			if err != nil {
				return err
			}
			if len(entries) == 0 {
				break // the view has been replaced, or will be
			}
			at = entries[len(entries)-1].Mark
		}
		if isDue && at == v.Head {
			status.Staleness += time.Since(measured)
			if err := frames.Write(wire.KindStatus, status.Encode()); err != nil {
				return err
			}
		}
		if err := out.control.Flush(); err != nil {
			return err
		}
		isDue = isDue && at != v.Head
		select {
		case <-ticker.C:
			isDue = true
		case <-v.replaced:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
