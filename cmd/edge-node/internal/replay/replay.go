// Package replay runs a capture through the loop that a node runs, on the capture's own clock.
// It works in fixed memory, and gives the same report every time.
package replay

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/capturefile"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/l4drop/dosd"
	"github.com/foreshore-go/foreshore/packet"
)

const (
	reportVersion = 1
	maxRules      = 10_000
	// shortestWhole is the length of Ethernet and IPv6 headers. A longer frame that does not parse is taken as not IP.
	shortestWhole = 54
)

// Source is a capture. Next returns io.EOF at its end.
type Source interface {
	Next() (capturefile.Packet, error)
}

// Report is what a node would have done.
type Report struct {
	Version int     `json:"version"`
	Packets uint64  `json:"packets"`
	Dropped uint64  `json:"dropped"`
	Seconds float64 `json:"seconds"`
	// NotIP counts the frames that no rule can apply to, such as ARP and malformed ones.
	NotIP uint64 `json:"not_ip"`
	// CutHeaders counts the packets that are not judged, because the snap length cut their headers.
	CutHeaders uint64 `json:"cut_headers"`
	// ClockJumps counts the places where the capture's time fell back, and was carried on instead.
	ClockJumps int `json:"clock_jumps"`
	// Rules are the first 10,000 that the detector made, and RulesOmitted counts the rest.
	Rules           []packetpath.FloodRule `json:"rules"`
	RulesOmitted    int                    `json:"rules_omitted,omitempty"`
	ConfiguredRules []packetpath.RuleCount `json:"configured_rules"`
}

// Replay is one run. It is not safe for concurrent use.
type Replay struct {
	evaluator *dosd.Evaluator
	logOnly   bool
	report    Report
}

// New returns a replay with a node's settings.
func New(c config.Packets) (*Replay, error) {
	r := &Replay{logOnly: c.Floods.LogOnly, report: Report{Version: reportVersion, Rules: []packetpath.FloodRule{}}}
	options := packetpath.LoopOptions(c)
	options.Detector.Seed, options.OnMitigation = 1, r.record
	var err error
	r.evaluator, err = dosd.NewEvaluator(options)
	return r, err
}

// Learn takes a capture of normal traffic as the baseline, and returns the number of its IP packets.
func (r *Replay) Learn(capture Source) (learnt int, err error) {
	err = each(capture, &clock{}, func(p *arrival) error {
		if p.isIP && !p.isCut {
			learnt++
			r.evaluator.LearnNormal(p.at, p.header, p.established)
		}
		return nil
	})
	return learnt, err
}

// Run replays a capture, and gives passed each packet that is not dropped. After an error,
// the report covers the packets before it.
func (r *Replay) Run(capture Source, passed func(capturefile.Packet) error) (Report, error) {
	var c clock
	err := each(capture, &c, func(p *arrival) error {
		r.report.Packets++
		if p.isCut {
			r.report.CutHeaders++
			r.evaluator.Advance(p.at)
		} else if !p.isIP {
			r.report.NotIP++
			r.evaluator.Advance(p.at)
		} else if r.evaluator.Evaluate(p.at, p.header, p.established).Drop {
			r.report.Dropped++
			return nil
		}
		return passed(p.Packet)
	})
	stats := r.evaluator.Stats()
	for _, m := range stats.Mitigations {
		r.update(m)
	}
	r.report.Seconds, r.report.ClockJumps = c.now.Sub(c.start).Seconds(), c.jumps
	r.report.ConfiguredRules = packetpath.CountRules(stats.Rules)
	return r.report, err
}

func (r *Replay) record(m dosd.Mitigation) {
	switch {
	case !m.Ended.IsZero():
		r.update(m)
	case len(r.report.Rules) == maxRules:
		r.report.RulesOmitted++
	default:
		r.report.Rules = append(r.report.Rules, packetpath.DescribeFlood(m, r.logOnly))
	}
}

func (r *Replay) update(m dosd.Mitigation) {
	for i, rule := range slices.Backward(r.report.Rules) {
		if rule.ID == m.ID && rule.Began.Equal(m.Began) {
			r.report.Rules[i] = packetpath.DescribeFlood(m, r.logOnly)
			return
		}
	}
}

// arrival is a packet as the kernel would have described it.
type arrival struct {
	capturefile.Packet
	at                       time.Time
	header                   packet.Header
	isIP, isCut, established bool
}

func each(capture Source, c *clock, visit func(*arrival) error) (err error) {
	flows, p := new(flowTable), new(arrival)
	for err == nil {
		if p.Packet, err = capture.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var parseErr error
		p.header, parseErr = packet.Parse(p.Frame)
		p.at, p.isIP = c.read(p.Time), parseErr == nil
		p.isCut = p.Length > len(p.Frame) && (p.header.Truncated || !p.isIP && len(p.Frame) < shortestWhole)
		p.established = flows.isEstablished(p.at, &p.header, p.Frame)
		err = visit(p)
	}
	return err
}

// clock never goes back. In captures that were joined end to end, or after one wild timestamp,
// all later packets would otherwise arrive in one instant, which is a flood.
type clock struct {
	start, now time.Time
	shift      time.Duration
	jumps      int
}

func (c *clock) read(stamp time.Time) time.Time {
	// Packets from several queues or interfaces are always a little out of order.
	const disorder = 100 * time.Millisecond
	switch t := stamp.Add(c.shift); {
	case c.start.IsZero():
		c.start, c.now = t, t
	case t.After(c.now):
		c.now = t
	case c.now.Sub(t) > disorder:
		c.shift, c.jumps = c.now.Sub(stamp), c.jumps+1
	}
	return c.now
}
