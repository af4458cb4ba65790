package quicksilver

import (
	"context"

	"github.com/foreshore-go/foreshore/quicksilver/internal/memory"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// warm brings values that were read from disk into memory, so that no reader pays for an eviction.
func (s *Store) warm(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case key := <-s.coldKeys:
			s.warmKey(key)
		}
	}
}

// warmKey reads the value again, since a write may have come between.
func (s *Store) warmKey(key string) {
	s.changing.Lock()
	defer s.changing.Unlock()
	v := s.view.Load()
	if v.cache == nil {
		return
	}
	if _, answer := v.cache.Get(key); answer != memory.Unknown {
		return
	}
	if value, err := v.appendFromDisk(nil, key); err == nil {
		v.cache.Put([]byte(key), value)
	}
}

// refilter replaces the Bloom filter when it has worn out.
func (s *Store) refilter(ctx context.Context) {
	for sleep(ctx, s.opts.Heartbeat) {
		if v := s.view.Load(); v.reader != nil && s.health.damaged() == nil && v.cache.FilterIsWorn(int64(v.reader.Keys)) {
			s.rebuildFilter(ctx)
		}
	}
}

func (s *Store) rebuildFilter(ctx context.Context) {
	s.changing.Lock()
	v := s.view.Load()
	if v.reader == nil || !v.reader.Hold() {
		s.changing.Unlock()
		return
	}
	defer v.reader.Drop()
	filter := v.cache.StartFilter(int64(v.reader.Keys))
	s.changing.Unlock()

	for _, op := range record.Net(v.last(v.unsaved), "") {
		filter.Add(op.Key)
	}
	err := v.reader.Chunks(func(ops []byte) error {
		for op, rest, ok := record.CutOp(ops); ok; op, rest, ok = record.CutOp(rest) {
			filter.Add(op.Key)
		}
		return ctx.Err()
	})
	s.noteDamage(v.reader, err)

	s.changing.Lock()
	defer s.changing.Unlock()
	filter.Finish(err == nil)
}
