package conductor

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/codec"
)

// The keys in the store. Every value starts with, or holds, its format.
const (
	planPrefix    = "plan/"
	tablesKey     = planPrefix + "tables"
	progressKey   = planPrefix + "progress"
	reportsPrefix = "reports/"
	// rescueKey is where servers put their tables if the store has lost them.
	rescueKey = "rescue"

	format     = 1
	maxSets    = 32
	maxNameLen = 64
)

func checkFormat(got int) error {
	if got != format {
		return fmt.Errorf("it is in format %d and this release reads %d", got, format)
	}
	return nil
}

// snapshot is every set's table at one moment. The zero value is none.
type snapshot struct {
	serial uint64
	tables map[string]*forwarding.Table
}

func (s snapshot) encode() []byte {
	var e codec.Encoder
	e.Int(format)
	e.Int(int64(s.serial))
	e.Int(int64(len(s.tables)))
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		table, _ := s.tables[name].MarshalBinary() // it cannot fail
		e.Text(name)
		e.Text(string(table))
	}
	e.Int(int64(codec.Checksum(0, e)))
	return e
}

func decodeSnapshot(data []byte) (s snapshot, err error) {
	d := codec.NewDecoder(data)
	if err := checkFormat(int(d.Int())); err != nil {
		return snapshot{}, err
	}
	s = snapshot{serial: uint64(d.Int()), tables: map[string]*forwarding.Table{}}
	for range min(d.Count(), maxSets) {
		name := d.Text()
		if s.tables[name], err = forwarding.ParseTable([]byte(d.Text())); err != nil {
			return snapshot{}, fmt.Errorf("traffic set %q: %w", name, err)
		}
	}
	if !slices.Equal(data, s.encode()) {
		return snapshot{}, errors.New("it is damaged")
	}
	return s, nil
}

// progress is what the conductor knows besides the tables. It changes more often than they do.
type progress struct {
	Format int    `json:"format"`
	Serial uint64 `json:"serial"`
	// Agreed is the newest serial that at least half of the servers hold.
	Agreed    uint64 `json:"agreed"`
	Conductor string `json:"conductor"`
	// Drains echoes the servers' reports, so that each knows that its drain is in these tables.
	Drains map[forwarding.ServerID]uint32 `json:"drains,omitempty"`
	Sets   map[string]setProgress         `json:"sets"`
	// Factors multiply the servers' weights. A standby carries on from them.
	Factors map[forwarding.ServerID]float64 `json:"factors,omitempty"`
}

type setProgress struct {
	Everywhere uint64                `json:"everywhere"`
	Settled    uint64                `json:"settled"`
	Evicted    []forwarding.ServerID `json:"evicted,omitempty"`
	Sick       []forwarding.ServerID `json:"sick,omitempty"`
	Overloaded bool                  `json:"overloaded,omitempty"`
	Unmoved    int                   `json:"unmoved,omitempty"`
	Blocked    int                   `json:"blocked,omitempty"`
	Cost       int                   `json:"cost,omitempty"`
	Uncounted  int                   `json:"uncounted,omitempty"`
}

func decodeProgress(data []byte) (p progress, err error) {
	if err = json.Unmarshal(data, &p); err == nil || p.Format > format {
		err = checkFormat(p.Format)
	}
	if err != nil {
		return progress{}, err
	}
	return p, nil
}

// report is one server's word.
type report struct {
	Format int        `json:"format"`
	Addr   netip.Addr `json:"addr"`
	Weight float64    `json:"weight,omitempty"`
	// Serial is that of the snapshot in force.
	Serial uint64  `json:"serial"`
	Load   float64 `json:"load,omitempty"`
	Gone   bool    `json:"gone,omitempty"`
	// Drain and Force are a new number each time that an operator asks, or zero.
	Drain uint32               `json:"drain,omitempty"`
	Force uint32               `json:"force,omitempty"`
	Sets  map[string]setReport `json:"sets"`
}

type setReport struct {
	Generation  uint64       `json:"generation"`
	Health      Health       `json:"health,omitempty"`
	Settled     uint64       `json:"settled"`
	Connections bucketCounts `json:"connections,omitempty"`
}

func reportKey(id forwarding.ServerID) string { return reportsPrefix + strconv.Itoa(int(id)) }

func decodeReport(e Entry) (id forwarding.ServerID, r report, err error) {
	number, err := strconv.ParseUint(strings.TrimPrefix(e.Key, reportsPrefix), 10, 16)
	if id = forwarding.ServerID(number); err == nil {
		err = json.Unmarshal(e.Value, &r)
	}
	if r.Format > format {
		return id, r, checkFormat(r.Format)
	}
	if err == nil {
		err = errors.Join(checkFormat(r.Format), checkServer(forwarding.Server{ID: id, Addr: r.Addr, Weight: r.Weight}), checkNames(slices.Collect(maps.Keys(r.Sets))))
	}
	return id, r, err
}

func checkServer(s forwarding.Server) error {
	const maxWeight = 1e9 // leaves room for a factor
	if s.Weight > maxWeight {
		return fmt.Errorf("server %d has the weight %v: use 0 to %g", s.ID, s.Weight, maxWeight)
	}
	s.State = forwarding.Active
	_, err := forwarding.NewTable([]forwarding.Server{s}, forwarding.TableOptions{Buckets: 1, Key: [16]byte{1}})
	return err
}

func checkNames(names []string) error {
	if len(names) == 0 || len(names) > maxSets {
		return fmt.Errorf("there are %d traffic sets: use 1 to %d", len(names), maxSets)
	}
	for i, name := range names {
		if name == "" || len(name) > maxNameLen || !utf8.ValidString(name) || slices.Contains(names[:i], name) {
			return fmt.Errorf("a traffic set is called %.64q: give each a name of its own, of 1 to %d bytes", name, maxNameLen)
		}
	}
	return nil
}

func isLoad(load float64) bool { return load > 0 && !math.IsInf(load, 0) }

// bucketCounts is written as varints, since JSON numbers for every bucket would not fit etcd.
type bucketCounts map[int]int

func (c bucketCounts) MarshalJSON() ([]byte, error) {
	var e codec.Encoder
	e.Int(int64(len(c)))
	last := 0
	for _, bucket := range slices.Sorted(maps.Keys(c)) {
		e.Int(int64(bucket - last))
		e.Int(int64(c[bucket]))
		last = bucket
	}
	return json.Marshal([]byte(e))
}

func (c *bucketCounts) UnmarshalJSON(data []byte) error {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	d, bucket := codec.NewDecoder(packed), 0
	*c = bucketCounts{}
	for range min(d.Count(), forwarding.MaxBuckets) {
		bucket += int(d.Int())
		(*c)[bucket] = int(min(uint64(d.Int()), math.MaxInt32))
	}
	return d.Finish()
}
