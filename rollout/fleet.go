package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
)

// maxRosterSize leaves room in the record for its header.
const maxRosterSize = MaxRecordBytes - 1024

type member struct {
	node      Node
	size      int // in the roster
	reached   bool
	ledger    decide.Ledger
	rejection Rejection
}

// fleet is every node that is expected to report. Only their names and labels are stored.
type fleet struct {
	byName        map[string]*member
	size          int
	edits, saved  uint64
	highestSerial uint64
}

type roster struct {
	Format int    `json:"format"`
	Owner  string `json:"owner"`
	Nodes  []Node `json:"nodes"`
}

func (r *roster) check() error {
	for _, n := range r.Nodes {
		if err := n.check(); err != nil {
			return err
		}
	}
	return nil
}

// put adds a node, or changes its labels.
func (f *fleet) put(n Node, d Directive) (*member, error) {
	m, known := f.byName[n.Name]
	if known && maps.Equal(m.node.Labels, n.Labels) {
		return m, nil
	}
	if !known {
		m = new(member)
	}
	b, err := json.Marshal(n)
	size := len(b) + len(",")
	switch {
	case err != nil:
		return nil, err
	case !known && len(f.byName) >= maxNodes:
		return nil, fmt.Errorf("rollout: no room for node %s: the limit is %d nodes", n.Name, maxNodes)
	case f.size-m.size+size > maxRosterSize:
		return nil, fmt.Errorf("rollout: no room for node %s: all names and labels must fit in %d bytes", n.Name, maxRosterSize)
	}
	n.Labels = maps.Clone(n.Labels)
	f.size += size - m.size
	m.node, m.size, m.reached = n, size, d.Reaches(n)
	f.byName[n.Name] = m
	f.edits++
	return m, nil
}

func (f *fleet) direct(d Directive) {
	for _, m := range f.byName {
		m.reached = d.Reaches(m.node)
	}
}

func (f *fleet) nodes() []Node {
	nodes := make([]Node, 0, len(f.byName))
	for _, m := range f.byName {
		nodes = append(nodes, m.node)
	}
	return nodes
}

func (f *fleet) members() []decide.Member {
	members := make([]decide.Member, 0, len(f.byName))
	for name, m := range f.byName {
		members = append(members, decide.Member{Name: name, Reached: m.reached, Ledger: &m.ledger})
	}
	return members
}

func (f *fleet) encode(owner string) ([]byte, error) {
	nodes := f.nodes()
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return json.Marshal(roster{wireFormat, owner, nodes})
}

func (c *Controller) claimNodes(found []byte) ([]byte, error) {
	var r roster
	if found != nil {
		if err := decode(found, MaxRecordBytes, &r); err != nil {
			return nil, err
		}
	}
	c.fleet = fleet{byName: map[string]*member{}}
	for _, n := range r.Nodes {
		if _, err := c.fleet.put(n, c.directive); err != nil {
			return nil, err
		}
	}
	c.fleet.saved = c.fleet.edits
	return c.fleet.encode(c.owner)
}

func (c *Controller) saveNodes(ctx context.Context) error {
	c.mu.Lock()
	edits := c.fleet.edits
	if edits == c.fleet.saved {
		c.mu.Unlock()
		return nil
	}
	next, err := c.fleet.encode(c.owner)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	// A successor claims the state and then this record. Reading them the other way round, this
	// controller either sees the first claim or loses to the second.
	found, err := c.load(ctx, nodesRecord)
	if err != nil {
		return c.storeFailed(err)
	}
	if err := c.verify(ctx); err != nil {
		return err
	}
	if err := c.swap(ctx, nodesRecord, found, next); err != nil {
		return c.storeFailed(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fleet.saved = edits
	return nil
}

// Report takes in a node's report, and from then on expects that node. It does no I/O, and has the
// stage judged at once. There may be 5,000 nodes, whose names and labels must fit in one record.
func (c *Controller) Report(r Report) error {
	now := time.Now()
	if err := r.check(); err != nil {
		return fmt.Errorf("rollout: bad report: %w", err)
	}
	if r.Directive > uint64(now.AddDate(100, 0, 0).UnixMicro()) {
		return fmt.Errorf("rollout: bad report: no controller can have issued directive %d", r.Directive)
	}
	if err := context.Cause(c.life); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Reports++
	// However late it comes, a rejection is of this very version.
	if r.Rejection.Version == c.directive.Candidate.ID {
		c.condemn(RolledBack, fmt.Sprintf("%s rejected it: %s", r.Node.Name, r.Rejection.Reason))
	}
	if r.Directive < c.directive.Serial {
		c.remind(now)
	}
	edits := c.fleet.edits
	m := c.fleet.byName[r.Node.Name]
	if m == nil {
		var err error
		if m, err = c.fleet.put(r.Node, c.directive); err != nil {
			return err
		}
	}
	acted := m.ledger.Directive
	tally := decide.Tally{Run: r.Run, Sequence: r.Sequence, Candidate: decide.Sample(r.Candidate), Stable: decide.Sample(r.Stable)}
	if !m.ledger.Record(now, r.Directive, tally) {
		c.stats.StaleReports++
		return nil
	}
	_, err := c.fleet.put(r.Node, c.directive)
	c.fleet.highestSerial = max(c.fleet.highestSerial, r.Directive)
	news := edits != c.fleet.edits || acted != r.Directive || m.rejection.Version != r.Rejection.Version || m.rejection.Reason != r.Rejection.Reason
	if m.rejection = r.Rejection; news {
		c.notify()
	}
	if news || c.state.active() {
		wake(c.wakeDriver)
	}
	return err
}

// Expect makes stages wait for nodes that have not yet reported. It leaves known nodes as they are.
func (c *Controller) Expect(ctx context.Context, nodes ...Node) error {
	for _, n := range nodes {
		if err := n.check(); err != nil {
			return fmt.Errorf("rollout: %w", err)
		}
	}
	return c.editFleet(ctx, func() error {
		for _, n := range nodes {
			if c.fleet.byName[n.Name] != nil {
				continue
			}
			if _, err := c.fleet.put(n, c.directive); err != nil {
				return err
			}
		}
		return nil
	})
}

// Forget stops expecting a node that is gone for good. If it reports again, it is back.
func (c *Controller) Forget(ctx context.Context, name string) error {
	return c.editFleet(ctx, func() error {
		m := c.fleet.byName[name]
		if m == nil {
			return fmt.Errorf("rollout: there is no node %.128q", name)
		}
		delete(c.fleet.byName, name)
		c.fleet.size -= m.size
		c.fleet.edits++
		return nil
	})
}

func (c *Controller) editFleet(ctx context.Context, edit func() error) error {
	return c.withStore(ctx, func(ctx context.Context) error {
		c.mu.Lock()
		err := edit()
		c.notify()
		c.mu.Unlock()
		wake(c.wakeDriver)
		return cmp.Or(err, c.saveNodes(ctx))
	})
}
