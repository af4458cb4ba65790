package forwarding_test

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

// pinnedTable is format 1: servers 1 and 2 in four buckets, under the key 0, 1, … 15.
const pinnedTable = "4653465401040200040000000100000000000000000102030405060708090a0b0c0d0e0f01000a00000102000a00000201000000010000000200000002000000ed4342c7"

var countingKey = [16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

func flow(src, dst string) forwarding.Flow {
	return forwarding.Flow{Src: netip.MustParseAddrPort(src), Dst: netip.MustParseAddrPort(dst)}
}

func mustTable(t testing.TB, servers []forwarding.Server, options forwarding.TableOptions) *forwarding.Table {
	table, err := forwarding.NewTable(servers, options)
	require.NoError(t, err)
	return table
}

// The hashes were computed with OpenSSL's SipHash. If they change, servers of two releases disagree.
func TestPlacementIsPinned(t *testing.T) {
	table := mustTable(t, servers(2), forwarding.TableOptions{Buckets: forwarding.MaxBuckets, Key: countingKey})
	assert.Equal(t, 0x4250dc92db6eac50&(forwarding.MaxBuckets-1), table.Index(flow("198.51.100.7:50000", "192.0.2.1:443")))
	assert.Equal(t, 0x4250dc92db6eac50&(forwarding.MaxBuckets-1), table.Index(flow("[::ffff:198.51.100.7]:50000", "[::ffff:192.0.2.1]:443")))
	assert.Equal(t, 0xdae40129bd5ba55a&(forwarding.MaxBuckets-1), table.Index(flow("[2001:db8:1::7]:50000", "[2001:db8::1]:443")))
}

func TestFlowsAreSharedByWeight(t *testing.T) {
	all := servers(4)
	all[1].Weight, all[2].State, all[3].State = 3, forwarding.Draining, forwarding.Dead
	table := mustTable(t, all, forwarding.TableOptions{})
	assert.Equal(t, servers(3), table.Servers())
	got, f := map[forwarding.Bucket]int{}, flow("198.51.100.7:1", "192.0.2.1:443")
	for port := range uint16(40_000) {
		f.Src = netip.AddrPortFrom(f.Src.Addr(), port)
		got[table.Lookup(f)]++
	}
	assert.Len(t, got, 2)
	assert.InDelta(t, 30_000, got[forwarding.Bucket{First: 2}], 600)
	assert.NotEqual(t, table, mustTable(t, all, forwarding.TableOptions{}), "each table has a key of its own")
}

func TestLookupDoesNotAllocate(t *testing.T) {
	table := mustTable(t, servers(2), forwarding.TableOptions{})
	for _, f := range []forwarding.Flow{flow("198.51.100.7:1", "192.0.2.1:443"), flow("[2001:db8:1::7]:1", "[2001:db8::1]:443"), {}} {
		assert.Zero(t, alloctest.Count(func() { table.Lookup(f) }))
	}
}

func TestNewTableNamesTheFault(t *testing.T) {
	at := func(addr string) []forwarding.Server {
		return []forwarding.Server{{ID: 1, Addr: netip.MustParseAddr(addr)}}
	}
	for _, c := range []struct {
		want    string
		servers []forwarding.Server
		buckets int
	}{
		{"at least one active server", nil, 0},
		{"1000 buckets: use a power of two", servers(1), 1000},
		{"-1 buckets", servers(1), -1},
		{"at most 262144", servers(1), 1 << 19},
		{"has the ID 0", []forwarding.Server{server(0)}, 0},
		{"has the ID 4096", []forwarding.Server{server(4096)}, 0},
		{"use a unicast address", at("127.0.0.1"), 0},
		{"use a unicast address", at("::ffff:10.0.0.1"), 0},
		{"use a unicast address", []forwarding.Server{{ID: 1}}, 0},
	} {
		_, err := forwarding.NewTable(c.servers, forwarding.TableOptions{Buckets: c.buckets})
		assert.ErrorContains(t, err, c.want)
	}
}

func pinned(t testing.TB) []byte {
	data, err := hex.DecodeString(pinnedTable)
	require.NoError(t, err)
	return data
}

func TestFormat1IsReadAndWritten(t *testing.T) {
	want := mustTable(t, servers(2), forwarding.TableOptions{Buckets: 4, Key: countingKey})
	got, err := forwarding.ParseTable(pinned(t))
	require.NoError(t, err)
	assert.Equal(t, want, got)
	data, err := want.MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, pinned(t), data)
}

func resealed(data []byte) []byte {
	body := slices.Clone(data[:max(len(data)-4, 0)])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

func TestABadTableIsRefused(t *testing.T) {
	good := pinned(t)
	for i := range good {
		_, err := forwarding.ParseTable(good[:i])
		require.Error(t, err, "cut at %d", i)
		damaged := slices.Clone(good)
		damaged[i] ^= 0x10
		_, err = forwarding.ParseTable(damaged)
		require.Error(t, err, "damaged at %d", i)
	}
	for want, change := range map[string][2]int{
		"in format 2":                      {4, 2},
		"its generation is zero":           {12, 0},
		"both have the ID 2":               {36, 2},
		"bucket 0 has the servers 3 and 0": {48, 3},
		"bucket 0 has the servers 1 and 1": {50, 1},
		"bucket 0 has the servers 1 and 9": {50, 9},
	} {
		bad := slices.Clone(good)
		bad[change[0]] = byte(change[1])
		_, err := forwarding.ParseTable(resealed(bad))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add(pinned(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		data = resealed(data)
		table, err := forwarding.ParseTable(data)
		if err != nil {
			return
		}
		again, err := table.MarshalBinary()
		require.NoError(t, err)
		assert.Equal(t, data, again)
		_, isMember := table.Addr(table.Lookup(forwarding.Flow{}).First)
		assert.True(t, isMember)
	})
}

func TestValidateSets(t *testing.T) {
	set := func(name string, mode forwarding.Mode, vips string, ports ...forwarding.PortRange) forwarding.TrafficSet {
		return forwarding.TrafficSet{Name: name, Mode: mode, VIPs: []netip.Prefix{netip.MustParsePrefix(vips)}, Ports: ports}
	}
	https := forwarding.PortRange{First: 443}
	web := set("web", forwarding.TCP, "192.0.2.0/24", https)
	require.NoError(t, forwarding.ValidateSets([]forwarding.TrafficSet{
		web, set("h3", forwarding.QUIC, "192.0.2.0/24", https), set("next door", forwarding.TCP, "192.0.3.0/24"),
		set("mail", forwarding.TCP, "192.0.2.0/25", forwarding.PortRange{First: 444, Last: 600}), set("six", forwarding.TCP, "::/0"),
	}))
	for want, other := range map[string]forwarding.TrafficSet{
		`"web" and "x" both take 192.0.2.128:443`: set("x", forwarding.TCP, "192.0.2.128/25"),
		`"x": unknown mode 0`:                     set("x", 0, "192.0.3.0/24"),
		`"x": it has no VIPs`:                     {Name: "x", Mode: forwarding.UDP},
		`the ports 9-8 run backwards`:             set("x", forwarding.UDP, "192.0.3.0/24", forwarding.PortRange{First: 9, Last: 8}),
	} {
		assert.ErrorContains(t, forwarding.ValidateSets([]forwarding.TrafficSet{web, other}), want)
	}
	assert.ErrorContains(t, forwarding.ValidateSets(make([]forwarding.TrafficSet, 33)), "the limit is 32")
}
