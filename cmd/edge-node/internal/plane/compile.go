package plane

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
)

// selection is what the applier applies: a manifest, with some sites perhaps taken from a second.
type selection struct {
	Manifest  config.Hash `json:"manifest"`
	Candidate config.Hash `json:"candidate,omitzero"`
	Sites     []string    `json:"sites,omitempty"`
}

// compiled is a selection that is ready to serve.
type compiled struct {
	set   *site.Set
	zones zoneSet
	// switches are those for the node as a whole, which wait for the last stage by site.
	switches []site.Switch
	// faults has the sites that could not be built. Each serves an earlier version, or an error page.
	faults map[string]fault
}

type fault struct {
	source config.Hash
	err    error
}

// compiler builds only the sites that it does not have already.
type compiler struct {
	plane *Plane
	rules *config.Compiler
	// last may not have been swapped in yet.
	last atomic.Pointer[site.Set]
	// swapping is held while the router's set is replaced.
	swapping sync.Mutex

	mu        sync.Mutex
	manifests []decodedManifest // the few that were used last
}

type decodedManifest struct {
	hash     config.Hash
	manifest *version.Manifest
}

func (c *compiler) init(p *Plane) {
	if c.plane, c.rules = p, new(config.Compiler); p.opts.Config.Bundle != nil {
		c.rules = p.opts.Config.Bundle.Compiler
	}
}

func (c *compiler) load(hash config.Hash) ([]byte, error) {
	store := c.plane.store.Load()
	if store == nil {
		return nil, errReleased
	}
	return loadBlob(store, c.plane.keys, hash)
}

// manifestOf takes a version's data, which is its manifest's hash. No version has an empty manifest.
func (c *compiler) manifestOf(data []byte) (hash config.Hash, m *version.Manifest, err error) {
	if len(data) != 0 && len(data) != len(hash) {
		return hash, nil, errors.New("the version does not name a list of sites")
	}
	copy(hash[:], data)
	m, err = c.manifest(hash)
	return hash, m, err
}

func (c *compiler) manifest(hash config.Hash) (*version.Manifest, error) {
	if hash == (config.Hash{}) {
		return new(version.Manifest), nil
	}
	c.mu.Lock()
	known := c.manifests
	c.mu.Unlock()
	if i := slices.IndexFunc(known, func(d decodedManifest) bool { return d.hash == hash }); i >= 0 {
		return known[i].manifest, nil
	}
	data, err := c.load(hash)
	if err != nil {
		return nil, err
	}
	m, err := version.Decode(data)
	if err == nil {
		c.remember(hash, m)
	}
	return m, err
}

func (c *compiler) remember(hash config.Hash, m *version.Manifest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.manifests = append([]decodedManifest{{hash, m}}, c.manifests[:min(len(c.manifests), 3)]...)
}

// parse is the applier's Parse. A site that cannot be built does not fail the rest.
func (c *compiler) parse(data []byte) (compiled, error) {
	chosen, err := decode[selection](data)
	if err != nil {
		return compiled{}, err
	}
	base, err := c.manifest(chosen.Manifest)
	if err != nil {
		return compiled{}, err
	}
	candidate, err := c.manifest(chosen.Candidate)
	if err != nil {
		return compiled{}, err
	}
	taken := make(map[string]config.Hash, len(chosen.Sites))
	for _, name := range chosen.Sites {
		taken[name] = candidate.Source(name)
	}
	mixed := base
	if len(taken) > 0 {
		if mixed, err = base.With(taken, base.Settings); err != nil {
			return compiled{}, err
		}
	}
	result := compiled{switches: base.Switches, faults: map[string]fault{}}
	sites := c.compileZones(mixed.Sites, &result)
	members := make([]site.Member, len(sites))
	for i, entry := range sites {
		members[i].Switches = base.Switches
		if _, isTaken := taken[entry.Name]; isTaken {
			members[i].Switches = candidate.Switches
		}
		if members[i].Site, err = c.site(entry); err == nil {
			continue
		}
		result.faults[entry.Name] = fault{entry.Source, err}
		if members[i].Site, err = c.standIn(entry, err); err != nil {
			return compiled{}, err
		}
	}
	if result.set, err = site.NewSet(members); err == nil {
		c.last.Store(result.set)
	}
	return result, err
}

func (c *compiler) site(entry version.Entry) (s *site.Site, err error) {
	router := c.plane.opts.Router
	for _, set := range []*site.Set{router.Current(), c.last.Load()} {
		if s = set.Site(entry.Name); s != nil && s.Source == entry.Source {
			return s, nil
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			s, err = nil, fmt.Errorf("building it panicked: %v", cause)
		}
	}()
	described, err := c.rules.Site(entry.Source, c.load)
	if err == nil && described.Name != entry.Name {
		err = fmt.Errorf("its source is that of the site %s", described.Name)
	}
	if err == nil {
		c.bindTables(&described)
		s, err = router.Build(described)
	}
	if err != nil {
		return nil, err
	}
	s.Source = entry.Source
	return s, nil
}

// standIn returns the version of a site that is served now, if it has the same hosts, or else an error page.
func (c *compiler) standIn(entry version.Entry, cause error) (*site.Site, error) {
	source, err := config.LoadSource(entry.Source, c.load)
	if err != nil {
		return nil, fmt.Errorf("site %s: %w", entry.Name, err)
	}
	router := c.plane.opts.Router
	if s := router.Current().Site(entry.Name); s != nil && s.Fault == nil && slices.Equal(s.Config().Hosts, source.Hosts) {
		return s, nil
	}
	return router.Broken(entry.Name, source.Hosts, cause), nil
}

// newFault returns the first fault that an earlier selection did not have.
func (c compiled) newFault(earlier compiled) error {
	first := ""
	for name, f := range c.faults {
		if earlier.faults[name].source != f.source {
			first = min(cmp.Or(first, name), name)
		}
	}
	if first == "" {
		return nil
	}
	return fmt.Errorf("%s: %w", config.Title(first), c.faults[first].err)
}
