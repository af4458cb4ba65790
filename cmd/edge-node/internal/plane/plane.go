// Package plane assembles the configuration path: the store that carries the sites, the applier that
// swaps them in, and on the root the controller that takes a version through its stages.
//
// The sites never wait for it. Whatever fails here, the node serves the last version that worked.
package plane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/certs"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/seal"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/internal/draining"
	"github.com/foreshore-go/foreshore/quicksilver"
)

// The store's keys. Each value has a format number of its own.
const (
	directiveKey  = "directive"
	pardonKey     = "pardon"
	rootKey       = "root"
	fileKey       = "file"
	purgeFloorKey = "purge-floor"
	lastPurgeKey  = "purge-last"
	recordPrefix  = "rollout/"
	blobPrefix    = "blob/"
	kvPrefix      = "kv/"
	purgePrefix   = "purge/"
)

// Options configures a Plane.
type Options struct {
	// Config must have its defaults filled in.
	Config config.Config
	Dir    *datadir.Dir
	// Cluster is nil for a node alone.
	Cluster *cluster.Cluster
	Router  *site.Router
	Cache   *caching.Cache
	// DNS is nil if the node has no name server.
	DNS *authdns.Server
	// HTTP and HTTPS are the bound addresses, on which challenges are answered.
	HTTP, HTTPS string
	Logger      *slog.Logger
}

// Plane is a node's part in the configuration path. It is safe for concurrent use.
type Plane struct {
	opts     Options
	node     *config.Node
	log      *slog.Logger
	compiler compiler
	state    localState
	tree     tree
	certs    *certs.Manager
	// keys is nil if keysErr is not, and there is then no store.
	keys    *seal.Keyring
	keysErr error
	// probation and serving outlast a term.
	probation probation
	serving   atomic.Pointer[string]
	zones     atomic.Pointer[zoneSet]
	held      atomic.Pointer[heldTables]
	floods    floodSwitch
	servers   draining.Servers

	// store is nil if it could not be opened, and storeErr then says why.
	store    atomic.Pointer[quicksilver.Store]
	storeErr atomic.Pointer[error]
	// term is nil while the plane is released or closed.
	term atomic.Pointer[term]

	managing sync.Mutex // held while a term is started or stopped
	closed   bool
	demoting sync.WaitGroup
}

// term is a stretch of time in which the node has its files and one role.
type term struct {
	*Plane
	ctx     context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	store   *quicksilver.Store
	agent   *agent
	// root is nil on any other node.
	root *root
}

// Open has the router serve the last good version, or else the file's sites. On the root it then applies
// the file if that has changed, and if the root is the only node, waits for the result.
func Open(opts Options) (_ *Plane, err error) {
	p := &Plane{opts: opts, node: &opts.Config.Node, log: opts.Logger}
	p.compiler.init(p)
	p.tree.init(p)
	p.keys, p.keysErr = p.loadKeys()
	p.certs = certs.New(certs.Options{Store: vault{p}, Router: opts.Router, HTTP: opts.HTTP, HTTPS: opts.HTTPS, Logger: p.log})
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	p.managing.Lock()
	defer p.managing.Unlock()
	p.openStore()
	t, err := p.startTerm()
	if err != nil {
		return nil, err
	}
	if t != nil && t.root != nil {
		t.root.applyFileAtStart()
	}
	if err := p.serveFileIfNothingElse(); err != nil {
		return nil, err
	}
	if err := p.noteFile(); err != nil {
		return nil, err
	}
	return p, nil
}

// serveFileIfNothingElse is for a node that has had no version from its root yet, or cannot read one.
func (p *Plane) serveFileIfNothingElse() error {
	if p.opts.Router.Current() != nil || len(p.opts.Config.Sites)+len(p.opts.Config.Zones) == 0 {
		return nil
	}
	var members []site.Member
	for _, c := range p.opts.Config.Sites {
		s, err := p.opts.Router.Build(c)
		if err != nil {
			return fmt.Errorf("site %s: %w", c.Name, err)
		}
		members = append(members, site.Member{Site: s})
	}
	set, err := site.NewSet(members)
	if err != nil {
		return err
	}
	p.compiler.swapping.Lock()
	defer p.compiler.swapping.Unlock()
	if p.opts.Router.Current() == nil {
		p.serve(set)
		p.serveZones(p.ownZones(), set)
		p.opts.Router.Watch(func(*site.Site) (*site.Observer, bool) { return nil, false })
	}
	return nil
}

// serve needs p.compiler.swapping.
func (p *Plane) serve(set *site.Set) {
	p.opts.Router.Swap(set)
	p.opts.Cache.SetSites(set.Configs())
}

// startTerm needs p.managing. It starts none without a store.
func (p *Plane) startTerm() (_ *term, err error) {
	p.setLocalSwitches(p.state.load(p.opts.Dir, p.log).Switches)
	if !p.sharesRoot() {
		p.opts.Cache.Cache().ServeDisk() // no other node logs purges for it
	}
	t := &term{Plane: p, store: p.store.Load()}
	if t.store == nil {
		return nil, nil
	}
	t.ctx, t.end = context.WithCancel(context.Background())
	if t.agent, err = newAgent(t); err != nil {
		t.end()
		return nil, err
	}
	if t.store.Stats().IsRoot {
		if t.root, err = newRoot(t); err != nil {
			p.log.Error("this root cannot take changes", "error", err)
			p.storeErr.Store(&err)
		}
	}
	t.agent.start()
	t.startCertificates()
	if p.sharesRoot() {
		t.workers.Go(t.followPurges)
		t.workers.Go(t.keepTree)
	}
	p.term.Store(t)
	return t, nil
}

func (p *Plane) sharesRoot() bool { return p.node.Root != "" }

// stopTerm needs p.managing.
func (p *Plane) stopTerm() {
	t := p.term.Swap(nil)
	if t == nil {
		return
	}
	t.end()
	t.workers.Wait()
	if t.root != nil {
		t.root.close()
	}
	if err := t.agent.applier.Close(); err != nil {
		p.log.Warn("the next start may take this stop for a crash", "error", err)
	}
}

// betweenTerms runs f while nothing else uses the store.
func (p *Plane) betweenTerms(f func() error) error {
	p.managing.Lock()
	defer p.managing.Unlock()
	if p.closed || p.term.Load() == nil && p.store.Load() != nil {
		return errReleased
	}
	p.stopTerm()
	p.holdTables(everySite)
	err := f()
	_, startErr := p.startTerm()
	return errors.Join(err, startErr)
}

var errReleased = errors.New("this process is stopping, or handing over to another")

// current returns the term, or why there is none.
func (p *Plane) current() (*term, error) {
	if t := p.term.Load(); t != nil {
		return t, nil
	}
	if err := p.storeErr.Load(); err != nil {
		return nil, *err
	}
	return nil, errReleased
}

// Release frees the files for another process. The sites stay as they are.
func (p *Plane) Release() error {
	p.managing.Lock()
	defer p.managing.Unlock()
	p.stopTerm()
	store := p.store.Load()
	if store == nil {
		return nil
	}
	if !store.Stats().InMemory {
		p.holdTables(everySite)
	}
	err := store.Release()
	if err != nil {
		_, startErr := p.startTerm()
		return errors.Join(err, startErr)
	}
	return nil
}

// Reclaim undoes Release, and takes on whatever the other process changed.
func (p *Plane) Reclaim() error {
	p.managing.Lock()
	defer p.managing.Unlock()
	if p.term.Load() != nil {
		return nil
	}
	if store := p.store.Load(); store != nil {
		if err := store.Reclaim(); errors.Is(err, quicksilver.ErrLocked) {
			return err
		} else if err != nil { // the other process changed its role, or damaged it
			p.closeStore()
			p.openStore()
		}
	}
	_, err := p.startTerm()
	return err
}

// Close stops following the configuration.
func (p *Plane) Close() {
	defer p.demoting.Wait()
	p.managing.Lock()
	defer p.managing.Unlock()
	p.closed = true
	p.stopTerm()
	p.closeStore()
}

// sleep reports whether the term outlasted d.
func (t *term) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-t.ctx.Done():
		return false
	}
}

// signal wakes one goroutine, and remembers one wake-up.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
