package ratelimit

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/internal/siphash"
	"github.com/foreshore-go/foreshore/ratelimit/internal/counts"
)

const (
	defaultMemory = 16 << 20
	minMemory     = 64 << 10
	maxMemory     = 1 << 30
	minSecret     = 16
)

// TableOptions configures a Table.
type TableOptions struct {
	// MemoryBytes is the table's size, from 64 KiB to 1 GiB. A key's place takes 163 with its share of the
	// sketch. The default is 16 MiB.
	MemoryBytes int
	// Secret has 16 bytes or more, and is the same in all the tables that exchange counts. Whoever knows it
	// can choose keys that crowd out another. Without one, the table exchanges nothing.
	Secret []byte
}

// Table holds the counts of any number of limiters, and never grows. It is safe for concurrent use, and needs
// no closing. The zero value is not usable.
type Table struct {
	counts *counts.Table
	born   time.Time
	secret []byte
	// mark tells messages of tables with this secret from others.
	mark uint32
}

// NewTable returns an empty table.
func NewTable(opts TableOptions) (*Table, error) {
	memory, isShared := cmp.Or(opts.MemoryBytes, defaultMemory), len(opts.Secret) > 0
	if memory < minMemory || memory > maxMemory {
		return nil, fmt.Errorf("ratelimit: MemoryBytes is %d, which is not between 64 KiB and 1 GiB", memory)
	}
	if isShared && len(opts.Secret) < minSecret {
		return nil, fmt.Errorf("ratelimit: the Secret has %d bytes, and needs %d or more", len(opts.Secret), minSecret)
	}
	t := &Table{counts: counts.New(memory, isShared), born: time.Now(), secret: slices.Clone(opts.Secret)}
	if !isShared {
		t.secret = []byte(rand.Text())
	}
	t.mark = uint32(t.derive("mark")[0])
	return t, nil
}

// now reads only the monotonic clock, which costs half of time.Now and is never set back.
func (t *Table) now() time.Duration { return time.Since(t.born) }

// derive is part of the exchange format.
func (t *Table) derive(purpose string) siphash.Key {
	mac := hmac.New(sha256.New, t.secret)
	mac.Write([]byte(purpose))
	sum := mac.Sum(nil)
	return siphash.Key{binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])}
}

// TableStats says how full a table is.
type TableStats struct {
	// Keys have a place now, of Capacity. A key can take only one of 24, so a few find none from about half full.
	Keys, Capacity int
	// Evictions counts the keys that lost their place, and with it their count, to another.
	Evictions uint64
}

// Stats visits the whole table, so call it for a report and not for each request.
func (t *Table) Stats() (stats TableStats) {
	stats.Keys, stats.Capacity, stats.Evictions = t.counts.Usage(t.now())
	return stats
}
