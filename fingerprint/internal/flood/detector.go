// Package flood is the detector behind package fingerprint. It does no I/O and is handed the time.
package flood

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/countmin"
	"github.com/foreshore-go/foreshore/internal/terms"
	"github.com/foreshore-go/foreshore/packet"
)

const (
	// MaxFindings bounds the rules in force, and so the work a sample.
	MaxFindings = 32
	maxLimit    = 10_000_000
	// One connection counts for at most this many packets a slot, so that an upload neither
	// swamps the baseline nor passes for a crowd.
	connectionCap = 16
)

// Options are checked, and have their defaults filled in, by the caller.
type Options struct {
	MinRate, HandshakeRate int
	MaxNormalShare         float64
	Hold                   time.Duration
	Seed                   uint64
}

// partRate is the least that one of several floods, or a flood's remainder, must bring to get a rule.
func (o *Options) partRate() float64 { return float64(o.MinRate) / 10 }

func (o *Options) leastLimit() int { return max(o.MinRate/200, 1) }

// Finding is a flood and what to do about it.
type Finding struct {
	Match                          terms.Conjunction
	Rate, ExcessShare, NormalShare float64
	Limit                          int
	SpareEstablished               bool

	usual, excess float64
	lastSeen      time.Time
	serial        uint64 // rises along Detector.findings
}

// Detector finds floods in samples.
type Detector struct {
	options     Options
	random      *rand.Rand
	connections *countmin.Sketch

	now, slotStart time.Time
	slots          [windowSlots]pool // slots[0] is being filled
	baseline       baseline
	quarantine     quarantine
	lastLearnt     time.Time

	findings     []Finding
	background   background
	lastSerial   uint64
	rate         float64
	surveyedAt   time.Time
	surveyedRate float64
	survey       survey
	gathered     []*sample
}

// New returns a detector that has seen nothing.
func New(options Options) (*Detector, error) {
	d := &Detector{options: options, random: rand.New(rand.NewPCG(options.Seed, 0)), baseline: newBaseline(), quarantine: newQuarantine()}
	for i := range d.slots {
		d.slots[i] = newPool()
	}
	d.survey.options, d.survey.presumption.flows = &d.options, map[[24]byte]struct{}{}
	var err error
	if d.connections, err = countmin.New(countmin.Options{Width: 4096, Depth: 2, Seed: options.Seed}); err != nil {
		return nil, err
	}
	d.survey.scene.heavy, err = newHeavyHitters(options.Seed)
	return d, err
}

// Observe takes in one sample.
func (d *Detector) Observe(at time.Time, k *key, weight uint32, isEstablished bool) {
	d.advance(at)
	if s, counts := d.sample(k, weight, isEstablished); counts {
		d.slots[0].add(s, d.random)
	}
}

// Learn takes in a sample that is known to be normal. Its clock is apart from Observe's.
func (d *Detector) Learn(at time.Time, k *key, weight uint32, isEstablished bool) {
	if gap := at.Sub(d.lastLearnt); d.lastLearnt.IsZero() || gap < -time.Second {
		d.lastLearnt = at
	} else if gap >= slotLength {
		d.baseline.elapse(gap)
		d.connections.Reset()
		d.lastLearnt = at
	}
	if s, counts := d.sample(k, weight, isEstablished); counts {
		d.baseline.add(&s, d.random)
	}
}

func (d *Detector) sample(k *key, weight uint32, isEstablished bool) (sample, bool) {
	s := sample{key: *k, weight: float32(weight), kind: kindOf(k, isEstablished)}
	if isEstablished {
		flow := flowOf(k)
		return s, d.connections.Add(flow[:], uint64(weight))-uint64(weight) < connectionCap
	}
	return s, true
}

// advance moves the clock, which never goes back, and passes old slots on to the quarantine.
func (d *Detector) advance(to time.Time) {
	if d.now.IsZero() {
		d.now, d.slotStart = to, to
	}
	if !to.After(d.now) {
		return
	}
	d.now = to
	for turns := 0; to.Sub(d.slotStart) >= slotLength; turns++ {
		if turns == windowSlots { // all are empty
			d.slotStart = to
			break
		}
		d.quarantine.add(d.slots[0].samples, d.slotStart, d.random)
		oldest := d.slots[windowSlots-1]
		oldest.reset()
		copy(d.slots[1:], d.slots[:])
		d.slots[0], d.slotStart = oldest, d.slotStart.Add(slotLength)
		d.connections.Reset()
	}
}

// span returns the seconds that the window covers. It is the same just after the start, so
// that a rate is only ever believed with enough packets behind it.
func (d *Detector) span() float64 { return (windowSpan + d.now.Sub(d.slotStart)).Seconds() }

func (d *Detector) gather() []*sample {
	d.gathered = d.gathered[:0]
	for age, slot := range d.slots {
		for i := range slot.samples {
			slot.samples[i].age = uint8(age)
			d.gathered = append(d.gathered, &slot.samples[i])
		}
	}
	return d.gathered
}

// Evaluate returns the findings in force, which are valid until the next call.
func (d *Detector) Evaluate(now time.Time) []Finding {
	d.advance(now)
	samples, seconds := d.gather(), d.span()
	d.rate = rateOf(samples, seconds, false)
	samples = d.follow(samples, seconds)

	if rate := rateOf(samples, seconds, true); d.isSurveyDue(rate) {
		d.survey.begin(samples, seconds, &d.baseline)
		d.consider(d.survey.floods(d.options.partRate()))
		d.surveyedAt, d.surveyedRate = d.now, rateOf(d.survey.samples, seconds, true)
	} else {
		d.surveyedRate = min(d.surveyedRate, rate)
	}

	if len(d.findings) > 0 {
		d.quarantine.discard(d.now)
		d.shareExcess()
	}
	d.quarantine.release(d.now, &d.baseline, d.random)
	return d.findings
}

func rateOf(samples []*sample, seconds float64, unsparedOnly bool) (rate float64) {
	for _, s := range samples {
		if !unsparedOnly || s.kind != established {
			rate += float64(s.weight)
		}
	}
	return rate / seconds
}

// follow measures each finding again, withdraws those whose flood has ended, and returns the
// samples that none covers. Sampling comes before the filter, so a dropped flood still shows.
func (d *Detector) follow(samples []*sample, seconds float64) []*sample {
	for i := range d.findings {
		f, packets := &d.findings[i], 0.0
		samples = slices.DeleteFunc(samples, func(s *sample) bool {
			if s.kind == established || s.missed >= f.serial {
				return false
			}
			covered := f.Match.Matches(&s.key)
			if covered {
				packets += float64(s.weight)
			} else {
				s.missed = f.serial
			}
			return covered
		})
		f.Rate = packets / seconds
		f.excess = max(f.Rate-f.usual, 0)
	}
	// The visitors may have grown into a crowd since the rule was made, and must not keep it alive.
	var connected float64
	if len(d.findings) > 0 {
		connected = rateOf(samples, seconds, false) - rateOf(samples, seconds, true)
	}
	for i := range d.findings {
		f := &d.findings[i]
		if usual := max(f.usual, f.visitorsPerConnected()*connected); f.Rate > headroom*usual+d.options.partRate()/2 {
			f.lastSeen = d.now
		}
	}
	d.findings = slices.DeleteFunc(d.findings, func(f Finding) bool { return d.now.Sub(f.lastSeen) >= d.options.Hold })
	return samples
}

// visitorsPerConnected returns how many visitors' packets the rule acts on, for each established one.
func (f *Finding) visitorsPerConnected() float64 {
	if rule(f.Match.Terms()).isHandshake() {
		return 1.0 / packetsPerHandshake
	}
	return 0
}

// isSurveyDue spares the search while the uncovered traffic is light, or steady.
func (d *Detector) isSurveyDue(rate float64) bool {
	part := d.options.partRate()
	hasRisen := rate > d.surveyedRate+max(part/4, d.surveyedRate/16)
	return rate >= part && d.now.After(d.surveyedAt) && (hasRisen || d.now.Sub(d.surveyedAt) >= 2*windowSpan)
}

// consider puts findings in force if, with those already there, they pass the floor.
func (d *Detector) consider(found []Finding) {
	if len(found) == 0 {
		return
	}
	d.quarantine.suspect(d.now)
	all := found
	if !d.baseline.ready() {
		found = slices.DeleteFunc(slices.Clone(found), d.isBackground)
	}
	excess, ofQueries := 0.0, 0.0
	for _, f := range slices.Concat(d.findings, found) {
		if excess += f.excess; isOfQueries(f) {
			ofQueries += f.excess
		}
	}
	// No query belongs to a connection, so new visitors' stand out. Another flood is no evidence against them.
	if ofQueries < float64(d.options.MinRate) {
		excess -= ofQueries
		found = slices.DeleteFunc(slices.Clone(found), isOfQueries)
	}
	if excess >= float64(d.options.MinRate) {
		for _, f := range found {
			d.enforce(f)
		}
	} else {
		d.background.note(d.now, all)
	}
}

// isOfQueries reports whether a finding is aimed at DNS over UDP.
func isOfQueries(f Finding) bool {
	r := rule(f.Match.Terms())
	return r.allows(terms.Protocol, uint64(packet.UDP)) && r.allows(terms.DstPort, dnsPort) &&
		!r.allows(terms.DstPort, dnsPort-1) && !r.allows(terms.DstPort, dnsPort+1)
}

// Adopt puts a finding from an earlier detector in force.
func (d *Detector) Adopt(now time.Time, f Finding) {
	d.advance(now)
	// Only the limit still tells how many visitors match. They must not pass for the flood.
	f.usual = float64(f.Limit) / headroom
	d.enforce(f)
}

// enforce puts a finding in force. With too many, the one whose flood is weakest makes way.
func (d *Detector) enforce(f Finding) {
	d.lastSerial++
	f.lastSeen, f.serial = d.now, d.lastSerial
	text := f.Match.String()
	if slices.ContainsFunc(d.findings, func(old Finding) bool { return old.Match.String() == text }) {
		return
	}
	if d.findings = append(d.findings, f); len(d.findings) > MaxFindings {
		weakest, least := 0, math.Inf(1)
		for i, old := range d.findings {
			if old.Rate < least {
				weakest, least = i, old.Rate
			}
		}
		d.findings = slices.Delete(d.findings, weakest, weakest+1)
	}
}

func (d *Detector) shareExcess() {
	var found float64
	for _, f := range d.findings {
		found += f.excess
	}
	total := max(found, 1)
	if d.baseline.ready() {
		total = max(total, d.rate-d.NormalRate())
	}
	for i := range d.findings {
		d.findings[i].ExcessShare = d.findings[i].excess / total
	}
}

// NormalRate returns the baseline's packets a second, or zero while there is none.
func (d *Detector) NormalRate() float64 {
	if !d.baseline.ready() {
		return 0
	}
	n := d.baseline.normal()
	return n.rate()
}

// Learning reports whether current traffic is on its way into the baseline.
func (d *Detector) Learning() bool { return !d.now.Before(d.quarantine.closedUntil) }
