package fingerprint

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/foreshore-go/foreshore/fingerprint/internal/flood"
	"github.com/foreshore-go/foreshore/internal/headerkey"
	"github.com/foreshore-go/foreshore/internal/terms"
	"github.com/foreshore-go/foreshore/packet"
)

// DetectorOptions configure a [Detector].
type DetectorOptions struct {
	// MinRate is the floor: the packets a second that floods must add, together and over a
	// quarter of a second, before anything is reported. It is from 100 to 10 million, and the
	// default is 10,000.
	MinRate int
	// MaxNormalShare is the largest share of normal traffic that a finding may hit and still
	// drop. Above it, the finding limits. It is below 1, and the default is 0.005.
	MaxNormalShare float64
	// HandshakeRate is the least that a limit on look-alike SYNs or QUIC Initials lets through
	// each second. New visitors compete with the flood for it, so set it to what the server can
	// answer with SYN cookies and QUIC Retry. It is at most 10 million, and the default is half of MinRate.
	HandshakeRate int
	// Hold is how long a finding outlasts its flood, from a second to an hour. The default is 10 seconds.
	Hold time.Duration
	// Seed makes the detector repeatable. The default is random.
	Seed uint64
}

// Sample is one packet, chosen at random from the traffic.
type Sample struct {
	Time   time.Time
	Header packet.Header
	// Weight is the number of packets that the sample stands for. Zero means one.
	Weight uint32
	// Established says that the packet belongs to an open connection. Such packets are never
	// taken for a flood. Without it, one fast upload looks like one.
	Established bool
}

// Finding is a flood, and the rule that stops it.
type Finding struct {
	Fingerprint Fingerprint `json:"fingerprint"`
	// Rate is the packets a second that match now, established ones aside.
	Rate float64 `json:"rate"`
	// ExcessShare is the part, from 0 to 1, of all traffic above normal that the fingerprint covers.
	ExcessShare float64 `json:"excess_share"`
	// NormalShare is the part of normal traffic that the fingerprint would hit, if it spared
	// nobody. With no baseline yet, it is measured on the current traffic that looks like visitors'.
	NormalShare float64 `json:"normal_share"`
	// Limit is the packets a second to let through. Zero means drop them all.
	Limit int `json:"limit"`
	// SpareEstablished says that the rule must skip established connections. It is set unless the
	// fingerprint cannot harm one, because it matches only handshakes, or no TCP or UDP header.
	SpareEstablished bool `json:"spare_established"`
}

// Detector finds floods. It is not safe for concurrent use, and its zero value is not usable.
type Detector struct {
	flood *flood.Detector
}

// NewDetector returns a detector with no baseline. It learns one within three seconds of
// ordinary traffic, or after 200 packets if that is later. Until then it reports only what no
// crowd of real clients would send, such as one length, scattered ports or fragments.
func NewDetector(options DetectorOptions) (*Detector, error) {
	const maxRate = 10_000_000
	o := flood.Options{
		MinRate:        cmp.Or(options.MinRate, 10_000),
		MaxNormalShare: cmp.Or(options.MaxNormalShare, 0.005),
		Hold:           cmp.Or(options.Hold, 10*time.Second),
		Seed:           cmp.Or(options.Seed, rand.Uint64()),
	}
	switch o.HandshakeRate = cmp.Or(options.HandshakeRate, o.MinRate/2); {
	case o.MinRate < 100 || o.MinRate > maxRate:
		return nil, fmt.Errorf("fingerprint: MinRate is %d and must be from 100 to %d", o.MinRate, maxRate)
	case o.HandshakeRate < 1 || o.HandshakeRate > maxRate:
		return nil, fmt.Errorf("fingerprint: HandshakeRate is %d and must be from 1 to %d", o.HandshakeRate, maxRate)
	case !(o.MaxNormalShare > 0 && o.MaxNormalShare < 1):
		return nil, fmt.Errorf("fingerprint: MaxNormalShare is %g and must be between 0 and 1", o.MaxNormalShare)
	case o.Hold < time.Second || o.Hold > time.Hour:
		return nil, fmt.Errorf("fingerprint: Hold is %v and must be from 1s to 1h", o.Hold)
	}
	d, err := flood.New(o)
	if err != nil {
		return nil, fmt.Errorf("fingerprint: %w", err)
	}
	return &Detector{d}, nil
}

// Observe takes in a sample of current traffic. Sample before filtering, or a flood will seem
// to end as soon as it is dropped. A time earlier than the latest counts as the latest.
// Observe does not allocate.
func (d *Detector) Observe(s Sample) {
	if key := headerkey.From(&s.Header); key.Has(headerkey.IsIP) {
		d.flood.Observe(s.Time, &key, max(s.Weight, 1), s.Established)
	}
}

// LearnNormal adds a sample that is known to be normal, such as one from a quiet day's capture,
// straight to the baseline. Its times give the normal rate, and need not be near Observe's.
func (d *Detector) LearnNormal(s Sample) {
	if key := headerkey.From(&s.Header); key.Has(headerkey.IsIP) {
		d.flood.Learn(s.Time, &key, max(s.Weight, 1), s.Established)
	}
}

// Evaluate looks at the last quarter of a second, and returns every finding in force, at most
// 32, in the order in which their rules should apply. Call it every 50 to 250 ms: the baseline
// learns only from traffic that Evaluate has cleared, and not at all during an attack.
//
// A finding keeps its fingerprint and its action until it is withdrawn, [DetectorOptions.Hold]
// after its flood ends.
func (d *Detector) Evaluate(now time.Time) []Finding {
	var findings []Finding
	for _, f := range d.flood.Evaluate(now) {
		findings = append(findings, export(f))
	}
	return findings
}

// Score says what a fingerprint from elsewhere would do to the traffic here, and so whether it
// may drop or must limit. It puts nothing in force, and leaves ExcessShare zero. A fingerprint
// that names no more than TCP, UDP or a destination is an error.
func (d *Detector) Score(fp Fingerprint) (Finding, error) {
	f, err := d.flood.Score(terms.Conjunction(fp))
	if err != nil {
		return Finding{}, fmt.Errorf("fingerprint: %.200q is too broad: %w", fp, err)
	}
	return export(f), nil
}

// Adopt puts a finding in force as it is, and withdraws it like any other when its flood ends.
// It is for carrying findings over a restart.
func (d *Detector) Adopt(now time.Time, f Finding) {
	if !f.Fingerprint.IsZero() {
		d.flood.Adopt(now, flood.Finding{
			Match: terms.Conjunction(f.Fingerprint), Rate: f.Rate, NormalShare: f.NormalShare,
			Limit: max(f.Limit, 0), SpareEstablished: f.SpareEstablished,
		})
	}
}

// DetectorStats describe a detector's baseline.
type DetectorStats struct {
	// NormalRate is the baseline's packets a second, or zero while there is none. It counts at
	// most 320 a second of any one connection.
	NormalRate float64
	// Learning is false while a flood, even one below the floor, keeps traffic out of the baseline.
	Learning bool
}

// Stats returns the state after the latest Evaluate.
func (d *Detector) Stats() DetectorStats {
	return DetectorStats{NormalRate: d.flood.NormalRate(), Learning: d.flood.Learning()}
}

func export(f flood.Finding) Finding {
	return Finding{
		Fingerprint: Fingerprint(f.Match), Rate: f.Rate, ExcessShare: f.ExcessShare, NormalShare: f.NormalShare,
		Limit: f.Limit, SpareEstablished: f.SpareEstablished,
	}
}
