package tieredcache

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cache"
)

const (
	maxServers = 65_536
	maxOrigins = 20_000
)

// Server is one server of any data centre.
type Server struct {
	// Name is unique among all data centres. It, URL and Weight are as in a [cache.Peer].
	Name, URL string
	Weight    int
	// DataCentre is required. The servers of one share a logical cache.
	DataCentre string
	// Regional, if set, is the data centre that this server's misses go to before the upper tier.
	// It is ignored in a data centre that is itself a regional or an upper tier, or a fallback.
	Regional string
}

// Origin says where a site's misses end.
type Origin struct {
	// Site is the name of a [cache.Site], or empty for that of Handler.
	Site string
	// Address is the host and port whose connect time is measured. It is required, unless Upper is set.
	Address string
	// Upper, if set, is the upper tier, and nothing is measured. An origin that is behind anycast needs
	// this, since it is near to all. Fallback may then name a second.
	Upper, Fallback string
}

// topology is immutable.
type topology struct {
	self        Server
	dataCentres map[string][]cache.Peer // each in order of name
	names       []string                // of the data centres, in order
	regionals   map[string]bool
}

// SetServers says which servers there are, up to 65,536. This one must be among them, unless there
// are none. Servers need not change their lists at the same moment.
func (t *Tiers) SetServers(servers []Server) error {
	if len(servers) > maxServers {
		return fmt.Errorf("tieredcache: %d servers: the limit is %d", len(servers), maxServers)
	}
	top := &topology{dataCentres: map[string][]cache.Peer{}, regionals: map[string]bool{}}
	servers = slices.SortedFunc(slices.Values(servers), func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	for i, s := range servers {
		switch u, err := url.Parse(s.URL); {
		case s.Name == "" || s.DataCentre == "":
			return fmt.Errorf("tieredcache: server %q needs a Name and a DataCentre", s.Name)
		case i > 0 && s.Name == servers[i-1].Name:
			return fmt.Errorf("tieredcache: server %q is listed twice", s.Name)
		case s.Name == t.opts.Self:
			top.self = s
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
			return fmt.Errorf("tieredcache: server %q has no http or https URL", s.Name)
		}
		top.dataCentres[s.DataCentre] = append(top.dataCentres[s.DataCentre], cache.Peer{Name: s.Name, URL: s.URL, Weight: s.Weight})
		if s.Regional != "" && s.Regional != s.DataCentre {
			top.regionals[s.Regional] = true
		}
	}
	if len(servers) > 0 && top.self.Name == "" {
		return fmt.Errorf("tieredcache: this server, %q, is not in the list", t.opts.Self)
	}
	if len(servers) > 1 && !t.endpoint.HasSecret() {
		return errors.New("tieredcache: other servers need Options.Cache.Secrets")
	}
	top.names = slices.Sorted(maps.Keys(top.dataCentres))
	t.setting.Lock()
	defer t.setting.Unlock()
	if err := t.cache.SetPeers(t.opts.Self, top.dataCentres[top.self.DataCentre]); err != nil {
		return err
	}
	t.topology.Store(top)
	wake(t.wakeProbes)
	wake(t.wakeSync)
	return nil
}

// origins is immutable.
type origins struct {
	bySite   map[string]Origin
	measured []string // addresses, in order
}

// SetOrigins replaces the origins, up to 20,000. Give every server the same. A site without one has no tiers.
func (t *Tiers) SetOrigins(list []Origin) error {
	if len(list) > maxOrigins {
		return fmt.Errorf("tieredcache: %d origins: the limit is %d", len(list), maxOrigins)
	}
	all := &origins{bySite: make(map[string]Origin, len(list))}
	for _, o := range list {
		_, repeated := all.bySite[o.Site]
		switch _, port, err := net.SplitHostPort(o.Address); {
		case repeated:
			return fmt.Errorf("tieredcache: site %q has two origins", o.Site)
		case o.Upper != "":
		case o.Fallback != "":
			return fmt.Errorf("tieredcache: site %q has a Fallback, but no Upper", o.Site)
		case err != nil || port == "" || strings.Trim(port, "0123456789") != "" || len(o.Address) > 260:
			return fmt.Errorf("tieredcache: the origin of site %q, %q, is not a host and port such as origin.example:443", o.Site, o.Address)
		default:
			all.measured = append(all.measured, o.Address)
		}
		all.bySite[o.Site] = o
	}
	slices.Sort(all.measured)
	all.measured = slices.Compact(all.measured)
	t.origins.Store(all)
	wake(t.wakeProbes)
	wake(t.wakeSync)
	return nil
}
