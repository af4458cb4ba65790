package site

import (
	"fmt"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

// Member is a site in a Set.
type Member struct {
	*Site
	// Switches are those of the version that the site is taken from.
	Switches []Switch
}

// Equal reports whether two members serve alike.
func (m Member) Equal(other Member) bool {
	return m.Site == other.Site && slices.Equal(m.Switches, other.Switches)
}

// Set is the sites that a node serves at one time. It is immutable, and sets may share sites.
type Set struct {
	members []Member
	byName  map[string]*Site
	hosts   hostTable
}

// NewSet fails if two sites have one name or one host.
func NewSet(members []Member) (*Set, error) {
	set := &Set{members: members, byName: make(map[string]*Site, len(members)), hosts: newHostTable(len(members))}
	for _, m := range members {
		if set.byName[m.name] != nil {
			return nil, fmt.Errorf("two sites are named %s", m.name)
		}
		if err := set.hosts.add(m.Site); err != nil {
			return nil, err
		}
		set.byName[m.name] = m.Site
	}
	return set, nil
}

// Members returns a list that the caller must not change. A nil set has none.
func (set *Set) Members() []Member {
	if set == nil {
		return nil
	}
	return set.members
}

// Site returns nil if there is none of the name.
func (set *Set) Site(name string) *Site {
	if set == nil {
		return nil
	}
	return set.byName[name]
}

// Predecessor returns the site of this set that another takes visitors from, or nil.
func (set *Set) Predecessor(next *Site) *Site {
	if s := set.Site(next.name); s != nil {
		return s
	}
	for _, host := range next.hosts {
		if s := set.find(strings.Replace(host, "*", "any", 1)); s != nil {
			return s
		}
	}
	return nil
}

func (set *Set) find(authority string) *Site {
	if set == nil {
		return nil
	}
	return set.hosts.find(authority)
}

// Current returns the set that is served, which is nil before the first Swap.
func (rt *Router) Current() *Set { return rt.set.Load() }

// Swap serves another set. Requests in progress end on the sites that they began on.
func (rt *Router) Swap(next *Set) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	old := rt.set.Load()
	for _, m := range next.members {
		if m.switchTo(m.Switches, rt.local); old.Site(m.name) != m.Site {
			m.register()
			m.warnOfFeatures()
		}
	}
	if rt.set.Store(next); old == nil {
		close(rt.hasSites)
	}
	rt.moveChecks(old, next)
	for _, m := range old.Members() {
		if next.byName[m.name] != m.Site && m.store != nil {
			_ = m.store.Close() // it never fails
		}
	}
}

// Configs returns the configuration of each site.
func (set *Set) Configs() []*config.Site {
	configs := make([]*config.Site, len(set.Members()))
	for i, m := range set.Members() {
		configs[i] = &m.config
	}
	return configs
}
