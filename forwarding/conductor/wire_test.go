package conductor

import (
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/forwarding"
)

// These are format 1, which every later release must read.
const (
	pinnedTables   = "020e020677656288014653465401040200040000000100000000000000000102030405060708090a0b0c0d0e0f01000a00000102000a00000201000000010000000200000002000000ed4342c78cade1a31c"
	pinnedProgress = `{"format":1,"serial":7,"conductor":"a","sets":{"web":{"everywhere":1,"settled":1,"sick":[2]}},"factors":{"1":1.5}}`
	pinnedReport   = `{"format":1,"addr":"10.0.0.1","serial":7,"load":0.5,"sets":{"web":{"generation":1,"health":1,"settled":1,"connections":"BAYCwgEE"}}}`
)

func pinnedEntries(t testing.TB) []Entry {
	tables, err := hex.DecodeString(pinnedTables)
	require.NoError(t, err)
	return []Entry{{tablesKey, tables}, {progressKey, []byte(pinnedProgress)}, {"reports/1", []byte(pinnedReport)}}
}

func TestFormat1IsRead(t *testing.T) {
	entries := pinnedEntries(t)
	tables, err := decodeSnapshot(entries[0].Value)
	require.NoError(t, err)
	assert.EqualValues(t, 7, tables.serial)
	assert.Equal(t, forwarding.Bucket{First: 2}, tables.tables["web"].Bucket(3))
	for i := range entries[0].Value {
		entries[0].Value[i] ^= 2
		_, err = decodeSnapshot(entries[0].Value)
		require.Error(t, err, "damaged at %d", i)
		entries[0].Value[i] ^= 2
	}

	told, err := decodeProgress(entries[1].Value)
	require.NoError(t, err)
	assert.Equal(t, progress{
		Format: 1, Serial: 7, Conductor: "a", Factors: map[forwarding.ServerID]float64{1: 1.5},
		Sets: map[string]setProgress{"web": {Everywhere: 1, Settled: 1, Sick: []forwarding.ServerID{2}}},
	}, told)

	id, r, err := decodeReport(entries[2])
	require.NoError(t, err)
	assert.EqualValues(t, 1, id)
	assert.Equal(t, report{
		Format: 1, Addr: netip.MustParseAddr("10.0.0.1"), Serial: 7, Load: 0.5,
		Sets: map[string]setReport{"web": {Generation: 1, Health: Degraded, Settled: 1, Connections: bucketCounts{3: 1, 100: 2}}},
	}, r)
	again, err := json.Marshal(r)
	require.NoError(t, err)
	assert.JSONEq(t, pinnedReport, string(again))
}

func TestEveryKeyOfFormat1IsKept(t *testing.T) {
	const (
		fullProgress = `{"format":1,"serial":7,"agreed":6,"conductor":"a","drains":{"2":9},"factors":{"1":1.5},"sets":{"web":{"everywhere":3,"settled":2,
			"evicted":[3],"sick":[2],"overloaded":true,"unmoved":4,"blocked":5,"cost":6,"uncounted":1}}}`
		fullReport = `{"format":1,"addr":"10.0.0.1","weight":2,"serial":7,"load":0.5,"gone":true,"drain":9,"force":8,"sets":{"web":{"generation":3,"settled":2}}}`
	)
	told, err := decodeProgress([]byte(fullProgress))
	require.NoError(t, err)
	_, r, err := decodeReport(Entry{"reports/1", []byte(fullReport)})
	require.NoError(t, err)
	for stored, read := range map[string]any{fullProgress: told, fullReport: r} {
		again, err := json.Marshal(read)
		require.NoError(t, err)
		assert.JSONEq(t, stored, string(again))
	}
}

func TestALaterFormatIsNamed(t *testing.T) {
	const want = "format 2 and this release reads 1"
	later := []byte(`{"format":2,"sets":[]}`)
	_, err := decodeProgress(later)
	assert.ErrorContains(t, err, want)
	_, _, err = decodeReport(Entry{"reports/1", later})
	assert.ErrorContains(t, err, want)
	_, err = decodeSnapshot([]byte{4}) // 2, as a varint
	assert.ErrorContains(t, err, want)
}

// Whatever is in the store, the conductor publishes only what an agent can read.
func FuzzStore(f *testing.F) {
	entries := pinnedEntries(f)
	f.Add(entries[0].Value, entries[1].Value, entries[2].Value)
	options, err := Options{Store: &MemoryStore{}, Buckets: 4}.withDefaults()
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, rescue, told, reported []byte) {
		now := time.Unix(1e9, 0)
		term, err := newTerm(now, &options, []Entry{entries[0], {progressKey, told}})
		require.NoError(t, err)
		for range 10 {
			now = now.Add(3 * time.Second)
			term.hear(now, Entry{rescueKey, rescue})
			term.hear(now, Entry{"reports/1", reported})
			term.followLoads(nil)
			for _, e := range term.tick(now) {
				switch e.Key {
				case tablesKey:
					_, err = decodeSnapshot(e.Value)
				case progressKey:
					_, err = decodeProgress(e.Value)
				}
				require.NoError(t, err)
			}
		}
	})
}
