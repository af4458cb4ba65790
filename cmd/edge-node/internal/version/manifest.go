// Package version describes one version of all sites, and the difference between two.
package version

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/rollout"
)

const (
	manifestFormat = 1
	maxSites       = 20_000
	maxSwitches    = 1000
)

// Entry names a site's source.
type Entry struct {
	Name   string
	Source config.Hash
}

// Manifest is a version's content. It is never changed, and its zero value has no sites.
type Manifest struct {
	// Sites are sorted by name.
	Sites []Entry
	Settings
}

// Settings is what a manifest has besides sites.
type Settings struct {
	Plan     rollout.Plan  `json:"plan"`
	Switches []site.Switch `json:"switches,omitempty"`
}

// Encode returns the manifest's blob.
func (m *Manifest) Encode() []byte {
	settings, _ := json.Marshal(m.Settings) // these types cannot fail
	e := make(codec.Encoder, 0, len(settings)+len(m.Sites)*64+16)
	e.Int(manifestFormat)
	e.Text(string(settings))
	e.Int(int64(len(m.Sites)))
	for i := range m.Sites {
		e.Text(m.Sites[i].Name)
		e.Text(string(m.Sites[i].Source[:]))
	}
	return e
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Manifest, error) {
	d, m := codec.NewDecoder(data), new(Manifest)
	if format := d.Int(); format != manifestFormat {
		return nil, fmt.Errorf("the list of sites has format %d, and this release reads %d", format, manifestFormat)
	}
	err := json.Unmarshal([]byte(d.Text()), &m.Settings)
	m.Sites = make([]Entry, min(d.Count(), maxSites))
	for i := range m.Sites {
		m.Sites[i].Name = d.Text()
		if copy(m.Sites[i].Source[:], d.Text()); i > 0 && m.Sites[i-1].Name >= m.Sites[i].Name {
			err = errors.New("its sites are out of order")
		}
	}
	if err = cmp.Or(d.Finish(), err, m.check()); err != nil {
		return nil, fmt.Errorf("the list of sites cannot be read: %w", err)
	}
	return m, nil
}

func (m *Manifest) check() error {
	if len(m.Sites) > maxSites || len(m.Switches) > maxSwitches {
		return fmt.Errorf("it has %d sites and %d switches, and the limits are %d and %d", len(m.Sites), len(m.Switches), maxSites, maxSwitches)
	}
	return nil
}

func (m *Manifest) search(name string) (int, bool) {
	return slices.BinarySearchFunc(m.Sites, name, func(e Entry, name string) int { return cmp.Compare(e.Name, name) })
}

// Source returns zero if there is no site of the name.
func (m *Manifest) Source(name string) config.Hash {
	if i, found := m.search(name); found {
		return m.Sites[i].Source
	}
	return config.Hash{}
}

// With returns a copy in which sites are set, or removed if their source is zero.
func (m *Manifest) With(sites map[string]config.Hash, settings Settings) (*Manifest, error) {
	next, rest := &Manifest{Sites: make([]Entry, 0, len(m.Sites)+len(sites)), Settings: settings}, &Manifest{Sites: m.Sites}
	for _, name := range slices.Sorted(maps.Keys(sites)) {
		i, found := rest.search(name)
		if next.Sites = append(next.Sites, rest.Sites[:i]...); found {
			i++
		}
		if rest.Sites = rest.Sites[i:]; sites[name] != (config.Hash{}) {
			next.Sites = append(next.Sites, Entry{name, sites[name]})
		}
	}
	next.Sites = append(next.Sites, rest.Sites...)
	return next, next.check()
}

// Touch is a site that differs between two manifests, in its source or its switches. A source is zero
// where there is no such site.
type Touch struct {
	Name          string
	Before, After config.Hash
}

// IsInBoth reports whether the site is neither added nor removed.
func (t Touch) IsInBoth() bool { return t.Before != config.Hash{} && t.After != config.Hash{} }

// Touched returns the sites that differ, by name.
func Touched(before, after *Manifest) (touched []Touch) {
	switchesAgree := slices.Equal(before.Switches, after.Switches)
	switchesOf := func(m *Manifest, name string) []site.Switch {
		return slices.DeleteFunc(slices.Clone(m.Switches), func(s site.Switch) bool { return !s.Covers(name) })
	}
	for a, b := before.Sites, after.Sites; len(a)+len(b) > 0; {
		var t Touch
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
			t, a = Touch{Name: a[0].Name, Before: a[0].Source}, a[1:]
		case len(a) == 0 || b[0].Name < a[0].Name:
			t, b = Touch{Name: b[0].Name, After: b[0].Source}, b[1:]
		default:
			t, a, b = Touch{a[0].Name, a[0].Source, b[0].Source}, a[1:], b[1:]
		}
		if t.Before != t.After || !switchesAgree && !slices.Equal(switchesOf(before, t.Name), switchesOf(after, t.Name)) {
			touched = append(touched, t)
		}
	}
	return touched
}

// WithSwitch returns a list in which a switch comes last, or with reset is left out, and that has none
// that it overrules.
func WithSwitch(list []site.Switch, s site.Switch, reset bool) ([]site.Switch, error) {
	list = slices.DeleteFunc(slices.Clone(list), func(other site.Switch) bool {
		return other.Block == s.Block && other.Rule == s.Rule && s.Covers(other.Site)
	})
	if !reset {
		list = append(list, s)
	}
	return list, (&Manifest{Settings: Settings{Switches: list}}).check()
}
