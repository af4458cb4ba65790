package quicksilver

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// never is the staleness of a store that has never been up to date. It leaves room to add to.
const never = time.Duration(math.MaxInt64 / 2)

// errReconnect ends a stream on purpose.
var errReconnect = errors.New("the replica is changing its stream")

// link is what a replica knows of its upstreams.
type link struct {
	// news is raised when the upstream should hear of an ack or an epoch.
	news signal

	mu        sync.Mutex
	upstreams []string
	// current is empty unless entries are flowing. above is then the current upstream's path.
	current string
	above   []record.ID
	// cancel ends the attempt on trying, or the pause between attempts. Then next, if set, has its turn.
	next, trying string
	cancel       context.CancelCauseFunc
	fresh        time.Time
	// failures has the last error of each upstream since one last worked.
	failures map[string]error
	// resync is closed when a copy that Resync asked for is in place.
	resync chan struct{}
}

// reconnect ends the current attempt, if there is one.
func (l *link) reconnect(next string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next = next; l.cancel != nil {
		l.cancel(errReconnect)
	}
}

func (l *link) state() (upstreams []string, current string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.upstreams, l.current
}

// remember sets the stores that a root tells of its epoch.
func (l *link) remember(former []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.upstreams = former
}

func (l *link) path() []record.ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.above)
}

func (l *link) freshAt() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fresh
}

func (l *link) wasFreshAt(t time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A clock that was set back must not make the replica look fresh until it has caught up.
	if t.After(l.fresh) && !t.After(time.Now()) {
		l.fresh = t
	}
}

// hear takes a heartbeat, and reports whether it was the stream's first.
func (l *link) hear(upstream string, status wire.Status, isNewestEpoch bool) (isFirst bool) {
	if isNewestEpoch && status.Staleness < never {
		l.wasFreshAt(time.Now().Add(-max(status.Staleness, 0)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	isFirst = l.current == ""
	l.current, l.above, l.failures = upstream, status.Path, nil
	return isFirst
}

// ended records why an attempt ended, and reports whether that is news.
func (l *link) ended(upstream string, err error) (isNews bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current, l.above = "", nil
	if err == nil {
		return false
	}
	if l.failures == nil {
		l.failures = map[string]error{}
	}
	last := l.failures[upstream]
	l.failures[upstream] = err
	return last == nil || errors.Is(last, ErrDiverged) != errors.Is(err, ErrDiverged)
}

func (l *link) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []error
	for _, upstream := range l.upstreams {
		all = append(all, l.failures[upstream])
	}
	return errors.Join(all...)
}

func (s *Store) staleness(v *view) time.Duration {
	switch fresh := s.link.freshAt(); {
	case v.cache == nil || s.fence(v) != nil:
	case v.isRoot && v.reader != nil:
		return 0
	case !fresh.IsZero():
		return max(time.Since(fresh), 0)
	}
	return never
}

// SetUpstreams replaces a replica's [Options.Upstreams] until it is closed. The list cannot be empty.
func (s *Store) SetUpstreams(upstreams []string) error {
	if s.view.Load().isRoot {
		return errors.New("a root has no upstreams")
	}
	if len(upstreams) == 0 {
		return errors.New("a replica needs an upstream")
	}
	if err := checkUpstreams(upstreams); err != nil {
		return err
	}
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	if slices.Equal(upstreams, s.link.upstreams) {
		return nil
	}
	s.link.upstreams, s.link.failures = slices.Clone(upstreams), nil
	if !slices.Contains(upstreams, s.link.trying) && s.link.cancel != nil {
		s.link.cancel(errReconnect)
	}
	return nil
}
