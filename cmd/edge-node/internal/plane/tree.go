package plane

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/quicksilver"
)

const (
	storePath = "/foreshore/store"
	// spareUpstreams is how many other nodes a replica can turn to.
	spareUpstreams = 3
	// A promoted root tells the others so often, since their files may still name the old one.
	announceInterval = 10 * time.Second
)

func storeURL(node string) string { return "https://" + node + storePath }

// tree decides which nodes feed this one, and carries requests to nodes by name.
type tree struct {
	plane   *Plane
	changed signal

	mu      sync.Mutex
	members []cluster.Member
	// recorded is the root that the store names, and rumoured one that says it has been promoted.
	recorded, rumoured string
}

func (tr *tree) init(p *Plane) { tr.plane, tr.changed = p, make(signal, 1) }

// SetMembers follows the cluster.
func (p *Plane) SetMembers(members []cluster.Member) {
	p.tree.update(func() { p.tree.members = members })
}

// HearOfRoot takes a rumour that a node has been promoted. It is only a place to look: the store decides by epoch.
func (p *Plane) HearOfRoot(name []byte) {
	p.tree.update(func() { p.tree.rumoured = string(name) })
}

func (tr *tree) update(edit func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	edit()
	tr.changed.raise()
}

func (tr *tree) rootName() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return cmp.Or(tr.recorded, tr.plane.node.Root)
}

func (tr *tree) upstreams() (urls []string) {
	root := tr.rootName()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, name := range chooseUpstreams(tr.plane.node.Name, root, tr.rumoured, tr.members) {
		urls = append(urls, storeURL(name))
	}
	return urls
}

// chooseUpstreams has one node of each other data centre fetch from the root, and feed the rest there.
// members are sorted by data centre and name.
func chooseUpstreams(self, root, rumoured string, members []cluster.Member) []string {
	indexOf := func(name string) int {
		return slices.IndexFunc(members, func(m cluster.Member) bool { return m.Name == name })
	}
	var names []string
	add := func(name string) {
		if name != self && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	own, rootAt := indexOf(self), indexOf(root)
	if own >= 0 && (rootAt < 0 || members[rootAt].DataCentre != members[own].DataCentre) {
		add(members[slices.IndexFunc(members, func(m cluster.Member) bool { return m.DataCentre == members[own].DataCentre })].Name)
	}
	if add(root); indexOf(rumoured) >= 0 {
		add(rumoured)
	}
	for i := range min(spareUpstreams, len(members)) {
		add(members[(own+1+i)%len(members)].Name)
	}
	if len(names) == 0 {
		return []string{"no-other-node"} // a replica needs a name to wait on
	}
	return names
}

// RoundTrip takes a node's name for the host.
func (tr *tree) RoundTrip(r *http.Request) (*http.Response, error) {
	tr.mu.Lock()
	members := tr.members
	tr.mu.Unlock()
	i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.Name == r.URL.Host })
	if i < 0 {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, fmt.Errorf("the node %s is not among those that are alive", r.URL.Host)
	}
	r = r.Clone(r.Context())
	r.URL.Host, r.Host = members[i].Peers.String(), ""
	return tr.plane.opts.Cluster.Transport().RoundTrip(r)
}

// keepTree keeps a replica's upstreams right, and has a root announce itself or step down.
func (t *term) keepTree() {
	t.workers.Go(func() { t.onChange(rootKey, t.tree.changed) })
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var announced time.Time
	for {
		if name, err := read[string](t, rootKey); err == nil {
			t.tree.mu.Lock()
			t.tree.recorded = name
			t.tree.mu.Unlock()
		}
		switch stats := t.store.Stats(); {
		case !stats.IsRoot:
			if err := t.store.SetUpstreams(t.tree.upstreams()); err != nil {
				t.log.Error("the store keeps its earlier upstreams", "error", err)
			}
		case errors.Is(stats.Err, quicksilver.ErrFenced):
			t.demoting.Go(t.demote)
			return
		case t.node.Root != t.node.Name && time.Since(announced) > announceInterval:
			announced = time.Now()
			_ = t.opts.Cluster.Tell(cluster.NewRoot, []byte(t.node.Name)) // a name is short enough
		}
		select {
		case <-t.ctx.Done():
			return
		case <-t.tree.changed:
		case <-ticker.C:
		}
	}
}
