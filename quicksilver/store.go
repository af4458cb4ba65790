package quicksilver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/internal/draining"
	"github.com/foreshore-go/foreshore/internal/filelock"
	"github.com/foreshore-go/foreshore/internal/peerauth"
	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// Store is a root or a replica. It is safe for concurrent use.
type Store struct {
	view atomic.Pointer[view]

	dir      string
	opts     Options
	log      *slog.Logger
	endpoint *peerauth.Endpoint
	process  record.ID
	servers  draining.Servers

	// The locks are taken in this order.
	managing sync.Mutex // one Close, Release, Reclaim, Promote, Restore or change of upstreams at a time
	saving   sync.Mutex // guards file
	changing sync.Mutex // guards changes to the view and its cache

	lock *filelock.Lock // nil while released
	file *disk.File     // nil while released, and until a replica has data
	// journal is nil unless the store is a root with its files. During a shift only commitWrites uses it.
	journal *disk.Journal
	self    record.ID
	closed  bool

	isRestoring atomic.Bool
	shift       atomic.Pointer[shift]
	writes      chan *write
	coldKeys    chan string
	chores      signal // something other than an entry needs saving
	newestEpoch atomic.Uint64
	health      health
	link        link
	acks        acks
	counters    counters
}

// shift is a stretch of time in which the store has its files and one role.
type shift struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
}

// signal wakes one goroutine, and remembers one wake-up.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open opens the store in dir, which it creates if need be. It reads and checks the whole file first,
// at some millions of keys a second. A replica does not wait for its upstreams.
//
// It fails with [ErrLocked] or [ErrWrongRole], and with [ErrCorrupt] for a damaged root. A damaged
// replica opens, and serves nothing until it has fetched a new copy.
func Open(dir string, opts Options) (*Store, error) {
	if dir == "" {
		return nil, errors.New("quicksilver: the directory's name is empty: a store always keeps its data on disk")
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("quicksilver: %w", err)
	}
	s := &Store{
		dir: dir, opts: opts, log: opts.Logger, process: record.NewID(),
		writes: make(chan *write), coldKeys: make(chan string, 256), chores: make(signal, 1),
	}
	s.link.upstreams, s.link.news = slices.Clone(opts.Upstreams), make(signal, 1)
	s.acks.changed = make(chan struct{})
	s.view.Store(&view{isRoot: len(opts.Upstreams) == 0, replaced: make(chan struct{})})
	if s.endpoint, err = peerauth.New(wire.Protocol, opts.secrets(), opts.Transport); err != nil {
		return nil, fmt.Errorf("quicksilver: the tokens: %w", err)
	}
	if err := s.attach(); err != nil {
		return nil, fmt.Errorf("quicksilver: opening %s: %w", dir, err)
	}
	s.startShift()
	return s, nil
}

func (s *Store) startShift() {
	next := &shift{}
	next.ctx, next.end = context.WithCancelCause(context.Background())
	s.shift.Store(next)
	workers := []func(context.Context){s.warm, s.refilter, s.saveInBackground, s.survey}
	if s.view.Load().isRoot {
		s.journal = cmp.Or(s.journal, disk.NewJournal(s.dir))
		workers = append(workers, s.commitWrites)
	} else {
		workers = append(workers, s.follow, s.report)
	}
	for _, work := range workers {
		next.workers.Go(func() { work(next.ctx) })
	}
}

// endShift stops the workers and the streams to followers. Writes that have not begun fail with cause.
func (s *Store) endShift(cause error) {
	current := s.shift.Load()
	current.end(cause)
	current.workers.Wait()
}

// Close saves what is not in the file yet, ends streams, watches and snapshots, and frees the
// directory.
func (s *Store) Close() error {
	s.managing.Lock()
	defer s.managing.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.endShift(ErrClosed)
	err := s.saveBeforeLeaving()
	if detachErr := s.detach(ErrClosed); err == nil {
		err = detachErr
	}
	s.change(func(v *view) { *v = view{History: v.History, isRoot: v.isRoot, missing: ErrClosed} })
	s.endpoint.Close()
	return err
}

// manage runs f alone, on a store that has its files.
func (s *Store) manage(f func() error) error {
	s.managing.Lock()
	defer s.managing.Unlock()
	if s.lock == nil {
		return s.view.Load().missing
	}
	return f()
}

// sleep reports whether it slept for all of d.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
