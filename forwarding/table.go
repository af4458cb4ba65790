package forwarding

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/foreshore-go/foreshore/forwarding/internal/kernel"
	"github.com/foreshore-go/foreshore/internal/headerkey"
	"github.com/foreshore-go/foreshore/internal/siphash"
)

// MaxBuckets is the most buckets in a table, and in all the tables of a [Forwarder] together.
const MaxBuckets = kernel.Buckets // 262,144

const defaultBuckets = 4096

// Flow is a connection as its client sends it: Dst is the VIP.
type Flow struct {
	Src, Dst netip.AddrPort
}

// Bucket holds the servers of the flows that hash to it.
type Bucket struct {
	// First takes the new connections. Second, unless it is zero, may hold older ones.
	First, Second ServerID
}

// TableOptions configure [NewTable].
type TableOptions struct {
	// Buckets is a power of two, at most [MaxBuckets]. It stays for the life of the table and of
	// all that follow from it, so allow 100 for each server to come. The default is 4,096.
	Buckets int
	// Key is the key of the hash. Whoever knows it can aim flows at one server. The default is a random one.
	Key [16]byte
}

// Table maps flows to servers. It is immutable and safe for concurrent use. The zero value is not usable.
type Table struct {
	generation uint64
	key        siphash.Key
	members    []Server // by ID, without weights or states
	buckets    []Bucket
	checksum   uint32
}

// NewTable returns generation 1, with the buckets shared by weight among the active servers.
// Every balancer must hold the same table, so make it once and send it, with [Table.MarshalBinary].
func NewTable(servers []Server, options TableOptions) (*Table, error) {
	size := cmp.Or(options.Buckets, defaultBuckets)
	servers, err := sortedServers(servers)
	if err = cmp.Or(err, checkSize(size)); err != nil {
		return nil, fmt.Errorf("forwarding: %w", err)
	}
	if options.Key == [16]byte{} {
		rand.Read(options.Key[:])
	}
	t := &Table{generation: 1, key: siphash.KeyOf(options.Key), buckets: make([]Bucket, 0, size)}
	targets := apportion(servers, size, nil)
	for _, s := range servers {
		if s.State != Dead {
			t.members = append(t.members, Server{ID: s.ID, Addr: s.Addr})
		}
		for range targets[s.ID] {
			t.buckets = append(t.buckets, Bucket{First: s.ID})
		}
	}
	if len(t.buckets) == 0 {
		return nil, errors.New("forwarding: a table needs at least one active server")
	}
	return t.seal(), nil
}

func checkSize(buckets int) error {
	if buckets < 1 || buckets > MaxBuckets || bits.OnesCount(uint(buckets)) != 1 {
		return fmt.Errorf("a table has %d buckets: use a power of two, at most %d", buckets, MaxBuckets)
	}
	return nil
}

// Lookup returns the flow's bucket. It costs one SipHash-1-3, and does not allocate.
func (t *Table) Lookup(flow Flow) Bucket { return t.buckets[t.Index(flow)] }

// Index returns the number of the flow's bucket, which is the same in every later generation.
func (t *Table) Index(flow Flow) int {
	src, dst := flow.Src.Addr().Unmap(), flow.Dst.Addr().Unmap() // a dual-stack socket reports IPv4 as IPv6
	srcHigh, srcLow := headerkey.SplitAddr(src)
	dstHigh, dstLow := headerkey.SplitAddr(dst)
	ports := uint64(flow.Src.Port()) | uint64(flow.Dst.Port())<<16
	var hash uint64
	if dst.Is4() {
		hash = t.key.Sum13(srcHigh|dstHigh>>32, ports|12<<56)
	} else {
		hash = t.key.Sum13(srcHigh, srcLow, dstHigh, dstLow, ports|36<<56)
	}
	return int(hash & uint64(len(t.buckets)-1))
}

// Len returns the number of buckets.
func (t *Table) Len() int { return len(t.buckets) }

// Bucket returns a bucket by its number, which must be below [Table.Len].
func (t *Table) Bucket(index int) Bucket { return t.buckets[index] }

// Generation counts the tables that led to this one, from 1.
func (t *Table) Generation() uint64 { return t.generation }

// Servers returns the members in the order of their IDs, each with only its ID and Addr.
// A member need not be in any bucket.
func (t *Table) Servers() []Server { return slices.Clone(t.members) }

// Addr returns a member's address, or false if it is no member.
func (t *Table) Addr(id ServerID) (netip.Addr, bool) {
	i, found := slices.BinarySearchFunc(t.members, id, func(s Server, id ServerID) int { return cmp.Compare(s.ID, id) })
	if !found {
		return netip.Addr{}, false
	}
	return t.members[i].Addr, true
}

// Slots returns in how many buckets a server is first, and in how many second. It reads them all.
func (t *Table) Slots(id ServerID) (first, second int) {
	for _, b := range t.buckets {
		if b.First == id {
			first++
		} else if b.Second == id {
			second++
		}
	}
	return first, second
}
