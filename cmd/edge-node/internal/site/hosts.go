package site

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/internal/canonical"
)

const maxHostLength = 253

// hostTable finds the site with the most specific claim to a host.
type hostTable struct {
	exact    map[string]*Site
	below    map[string]*Site // "shop.example" for "*.shop.example"
	catchAll *Site
}

func newHostTable(sites int) hostTable {
	return hostTable{exact: make(map[string]*Site, sites), below: map[string]*Site{}}
}

func (t *hostTable) add(s *Site) error {
	for _, host := range s.hosts {
		var other *Site
		if parent, wildcard := strings.CutPrefix(host, "*."); wildcard {
			other, t.below[parent] = t.below[parent], s
		} else if host == config.AnyHost {
			other, t.catchAll = t.catchAll, s
		} else {
			other, t.exact[host] = t.exact[host], s
		}
		if other != nil {
			return fmt.Errorf("the sites %s and %s both claim the host %s", other.name, s.name, host)
		}
	}
	return nil
}

// find takes a Host field or a TLS server name. It returns nil if no site claims it.
func (t *hostTable) find(authority string) *Site { return cmp.Or(t.findNamed(authority), t.catchAll) }

// findNamed leaves out a site that takes any host.
func (t *hostTable) findNamed(authority string) *Site {
	name := canonical.Host(authority)
	if s := t.exact[name]; s != nil {
		return s
	}
	for more := len(t.below) > 0 && len(name) <= maxHostLength; more; {
		_, name, more = strings.Cut(name, ".")
		if s := t.below[name]; s != nil {
			return s
		}
	}
	return nil
}

// Claimant returns the site that would serve a Host field, or nil.
func Claimant(sites []config.Site, authority string) *config.Site {
	table, configs := newHostTable(len(sites)), map[*Site]*config.Site{}
	for i := range sites {
		s := &Site{hosts: sites[i].Hosts}
		_ = table.add(s) // the file has been checked
		configs[s] = &sites[i]
	}
	return configs[table.find(authority)]
}
