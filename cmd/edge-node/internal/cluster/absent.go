package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

const (
	// absentTime is how long a node that has gone is expected back.
	absentTime  = time.Hour
	rollFile    = "members.json"
	rollVersion = 1
)

// roll notes who is missing from each list of members.
type roll struct {
	mu   sync.Mutex
	self string
	// gone has every other node that is known: when it went, or the zero time if it is here.
	gone map[string]time.Time
}

type storedRoll struct {
	Version int                  `json:"version"`
	Gone    map[string]time.Time `json:"gone"`
}

// load takes up where the last run ended, so that a restart does not make a purge look complete.
func (r *roll) load(dir *datadir.Dir) error {
	data, err := dir.ReadFile(rollFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored storedRoll
	if err = errors.Join(err, json.Unmarshal(data, &stored)); stored.Version > rollVersion || err == nil && stored.Version != rollVersion {
		err = fmt.Errorf("%s has version %d, and this release reads %d", rollFile, stored.Version, rollVersion)
	}
	if err == nil {
		r.gone = stored.Gone
		r.call(time.Now(), nil)
	}
	return err
}

// call returns the roll's stored form.
func (r *roll) call(now time.Time, members []Member) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	gone := map[string]time.Time{}
	for name, since := range r.gone {
		if since.IsZero() {
			gone[name] = now
		} else if now.Sub(since) < absentTime {
			gone[name] = since
		}
	}
	for _, m := range members {
		gone[m.Name] = time.Time{}
	}
	delete(gone, r.self)
	r.gone = gone
	data, _ := json.Marshal(storedRoll{rollVersion, gone}) // these types cannot fail
	return data
}

// Absent returns the nodes that should be members and are not, each with the reason: those that have
// gone in the last hour, and those that a pool was to join while it has found nobody.
func (c *Cluster) Absent() map[string]string {
	absent := map[string]string{}
	for _, p := range c.pools {
		others := slices.DeleteFunc(slices.Clone(p.seeds), func(seed string) bool { return seed == p.address })
		if len(others) > 0 && !p.hasMet.Load() {
			absent["at "+strings.Join(others, ", ")] = "this node has not been able to join"
		}
	}
	c.roll.mu.Lock()
	defer c.roll.mu.Unlock()
	for name, since := range c.roll.gone {
		if away := time.Since(since); away < absentTime {
			absent[name] = fmt.Sprintf("it has been away for %v", away.Round(time.Second))
		}
	}
	return absent
}
