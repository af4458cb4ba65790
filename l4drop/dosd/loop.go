package dosd

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/l4drop"
)

const (
	// A rule against a flood lapses this long after it was last installed, should the process die.
	lease      = 30 * time.Second
	renewEvery = 10 * time.Second
	shareEvery = 5 * time.Second
	retryEvery = time.Second

	floodPrefix = idPrefix + "flood-"
	peerPrefix  = idPrefix + "peer-"
)

// filter is where rules run: in the kernel or in Go.
type filter interface {
	Set(*l4drop.Program) error
	Stats() (l4drop.Stats, error)
}

// loop decides which rules are in force. It is handed the time, and touches only its filter.
type loop struct {
	options  Options
	detector *fingerprint.Detector
	filter   filter
	standing *standing
	peers    peers
	// simulate is also read without the daemon's lock, for the log.
	simulate atomic.Bool

	inForce            []*mitigation
	installedAt        time.Time
	failedAt           time.Time
	droppedByGoneRules uint64
}

type mitigation struct {
	Mitigation
	rate     float64
	expires  time.Time // of a peer's finding
	sharedAt time.Time
}

// news is what the hooks are to be told, once no lock is held.
type news struct {
	changes []Mitigation
	share   []fingerprint.Finding
}

func newLoop(options Options, f filter) (*loop, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	detector, err := fingerprint.NewDetector(options.Detector)
	l := &loop{options: options, detector: detector, filter: f}
	l.simulate.Store(options.Simulate)
	return l, err
}

// inherit carries on with the rules that an earlier process left.
func (l *loop) inherit(now time.Time, rules []l4drop.Rule) {
	for _, rule := range rules {
		if rule.Action != l4drop.Drop && rule.Action != l4drop.RateLimit {
			continue
		}
		scored, _ := l.detector.Score(rule.Match) // only for the report
		finding := fingerprint.Finding{
			Fingerprint: rule.Match, NormalShare: scored.NormalShare, Limit: rule.Rate, SpareEstablished: rule.SpareEstablished,
		}
		if strings.HasPrefix(rule.ID, floodPrefix) {
			l.detector.Adopt(now, finding)
		} else if strings.HasPrefix(rule.ID, peerPrefix) && len(l.peers.findings) < l.options.MaxPeerFindings {
			left := min(rule.Expires.Sub(now), l.options.PeerLifetime)
			l.peers.findings = append(l.peers.findings, peerFinding{finding, now.Add(left)})
		}
	}
}

// setStanding installs new standing rules, or on an error keeps the old.
func (l *loop) setStanding(now time.Time, local []netip.Addr, own []l4drop.Rule) (news, error) {
	s, err := newStanding(&l.options, local, own)
	if err != nil {
		return news{}, err
	}
	return l.install(now, s, l.wanted(now))
}

func (l *loop) observe(sample fingerprint.Sample) {
	if !l.isClaimed(sample) {
		l.detector.Observe(sample)
	}
}

func (l *loop) isClaimed(sample fingerprint.Sample) bool {
	return l.standing.claims.Evaluate(sample.Time, sample.Header, sample.Established).Rule != ""
}

// tick brings the filter into line with the findings.
func (l *loop) tick(now time.Time) (n news) {
	wanted := l.wanted(now)
	changed := !slices.Equal(wanted, l.inForce) || l.peers.changed
	if (changed || len(wanted) > 0 && now.Sub(l.installedAt) >= renewEvery) && now.Sub(l.failedAt) >= retryEvery {
		var err error
		if n, err = l.install(now, l.standing, wanted); err != nil {
			l.failedAt = now
			l.options.Logger.Error("the rules against floods could not be updated, and will be tried again", "error", err)
		}
	}
	for _, m := range l.inForce {
		isLive := m.rate > m.Finding.Rate/100
		if !m.FromPeer && !l.simulate.Load() && isLive && now.Sub(m.sharedAt) >= shareEvery {
			m.sharedAt, n.share = now, append(n.share, m.Finding)
		}
	}
	return n
}

// wanted returns the mitigations that should be in force, reusing those that are.
func (l *loop) wanted(now time.Time) []*mitigation {
	var wanted []*mitigation
	want := func(prefix string, f fingerprint.Finding) *mitigation {
		sum := sha256.Sum256([]byte(f.Fingerprint.String()))
		m := &mitigation{Mitigation: Mitigation{ID: fmt.Sprintf("%s%x", prefix, sum[:6]), Finding: f, Began: now}}
		if i := slices.IndexFunc(l.inForce, func(old *mitigation) bool { return old.ID == m.ID }); i >= 0 {
			m = l.inForce[i]
		}
		wanted = append(wanted, m)
		return m
	}
	for _, f := range l.detector.Evaluate(now) {
		m := want(floodPrefix, f)
		if m.rate = f.Rate; f.Rate > m.Finding.Rate {
			m.Finding = f
		}
	}
	for _, peer := range l.peers.current(now) {
		m := want(peerPrefix, peer.Finding)
		m.FromPeer, m.Finding, m.expires = true, peer.Finding, peer.expires
	}
	return wanted
}

func (l *loop) install(now time.Time, s *standing, wanted []*mitigation) (n news, err error) {
	rules := slices.Clone(s.rules)
	for _, m := range wanted {
		rules = append(rules, m.rule(now, l.simulate.Load()))
	}
	program, err := l4drop.Compile(rules)
	if err != nil {
		return n, err
	}
	before, err := l.count()
	if err != nil {
		return n, err
	}
	if err := l.filter.Set(program); err != nil {
		return n, err
	}

	for _, rule := range rules {
		delete(before, rule.ID)
	}
	for _, gone := range before {
		l.droppedByGoneRules += gone.Dropped
	}
	for _, m := range l.inForce {
		if !slices.Contains(wanted, m) {
			m.Ended = now
			n.changes = append(n.changes, m.Mitigation)
		}
	}
	for _, m := range wanted {
		if !slices.Contains(l.inForce, m) {
			n.changes = append(n.changes, m.Mitigation)
		}
	}
	l.standing, l.inForce, l.installedAt, l.peers.changed = s, wanted, now, false
	return n, nil
}

func (m *mitigation) rule(now time.Time, simulate bool) l4drop.Rule {
	rule := l4drop.Rule{
		ID: m.ID, Match: m.Finding.Fingerprint, Action: l4drop.Drop, Expires: now.Add(lease), SpareEstablished: m.Finding.SpareEstablished,
	}
	if m.FromPeer {
		rule.Expires = m.expires
	}
	if simulate {
		rule.Action = l4drop.Count
	} else if m.Finding.Limit > 0 {
		rule.Action, rule.Rate = l4drop.RateLimit, m.Finding.Limit
	}
	return rule
}

// count reads the filter's counters, by rule, and copies them into the mitigations.
func (l *loop) count() (map[string]l4drop.RuleStats, error) {
	all, err := l.filter.Stats()
	if err != nil {
		return nil, err
	}
	byID := make(map[string]l4drop.RuleStats, len(all.Rules))
	for _, stats := range all.Rules {
		byID[stats.ID] = stats
	}
	for _, m := range l.inForce {
		m.Packets, m.Dropped = byID[m.ID].Packets, byID[m.ID].Dropped
	}
	return byID, nil
}

func (l *loop) stats() (Stats, error) {
	byID, err := l.count()
	if err != nil {
		return Stats{}, err
	}
	stats := Stats{Dropped: l.droppedByGoneRules, Detector: l.detector.Stats()}
	for _, counts := range byID {
		stats.Dropped += counts.Dropped
	}
	for _, rule := range l.standing.own {
		stats.Rules = append(stats.Rules, byID[rule.ID])
	}
	for _, m := range l.inForce {
		stats.Mitigations = append(stats.Mitigations, m.Mitigation)
	}
	return stats, nil
}

// announce logs the news and calls the hooks.
func (l *loop) announce(n news) {
	for _, m := range n.changes {
		f := m.Finding
		logger := l.options.Logger.With("rule", m.ID, "fingerprint", f.Fingerprint.String())
		if m.Ended.IsZero() {
			logger.Warn("flood rule installed", "rate", int(f.Rate), "excess_share", f.ExcessShare,
				"normal_share", f.NormalShare, "limit", f.Limit, "simulated", l.simulate.Load())
		} else {
			logger.Info("flood rule withdrawn", "peak_rate", int(f.Rate), "packets", m.Packets, "dropped", m.Dropped)
		}
		if l.options.OnMitigation != nil {
			l.options.OnMitigation(m)
		}
	}
	if l.options.Share != nil {
		for _, f := range n.share {
			l.options.Share(f)
		}
	}
}
