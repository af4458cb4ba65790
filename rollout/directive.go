package rollout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// wireFormat is the version of directives, reports and a controller's records.
const wireFormat = 1

// Version is one configuration. It never changes, and its zero value is no version.
type Version struct {
	// ID is a number and a hash, as in "v7-1f3a9c0e", so that a store restored from a backup does not reuse one.
	ID      string    `json:"id"`
	Data    []byte    `json:"data"`
	Author  string    `json:"author,omitzero"`
	Message string    `json:"message,omitzero"`
	Time    time.Time `json:"time"`
}

func (v Version) check() error {
	if len(v.Data) > MaxDataBytes {
		return fmt.Errorf("the version has %d bytes, and the limit is %d", len(v.Data), MaxDataBytes)
	}
	return cmp.Or(checkText("the ID", v.ID, maxName), checkText("the author", v.Author, maxName), checkText("the message", v.Message, maxText))
}

// Directive tells every node what to run, and needs none that came before it. It travels as JSON
// of at most 128 KiB. Its methods are pure, and hash a name once for each stage by percentage.
type Directive struct {
	// Serial orders directives: a node ignores one whose serial is not above its last. Serials follow
	// the clock, and leap past any that a node reports, so they also rise after a restore from a backup.
	Serial uint64
	// Stable is no version until the first has been accepted.
	Stable Version
	// Candidate is no version unless a rollout is in progress.
	Candidate Version

	reached []cohort
}

// For returns the version that a node runs, apart from the units that [Directive.ForUnit] moves ahead.
func (d Directive) For(node Node) Version {
	return d.choose(func(c cohort) bool { return !c.limitsUnits() && c.takesNode(node) })
}

// ForUnit returns the version that a node uses for one unit.
func (d Directive) ForUnit(node Node, unit string) Version {
	return d.choose(func(c cohort) bool { return c.takesNode(node) && c.takesUnit(unit) })
}

// Reaches says whether a node needs the candidate, for all units or for some.
func (d Directive) Reaches(node Node) bool {
	return slices.ContainsFunc(d.reached, func(c cohort) bool { return c.takesNode(node) })
}

func (d Directive) choose(takes func(cohort) bool) Version {
	if slices.ContainsFunc(d.reached, takes) {
		return d.Candidate
	}
	return d.Stable
}

type wireDirective struct {
	Format    int      `json:"format"`
	Serial    uint64   `json:"serial"`
	Stable    Version  `json:"stable,omitzero"`
	Candidate Version  `json:"candidate,omitzero"`
	Reached   []cohort `json:"reached,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (d Directive) MarshalJSON() ([]byte, error) {
	return json.Marshal(wireDirective{wireFormat, d.Serial, d.Stable, d.Candidate, d.reached})
}

// UnmarshalJSON refuses a directive of another format, or one beyond the limits.
func (d *Directive) UnmarshalJSON(b []byte) error {
	var w wireDirective
	if err := decode(b, maxWireSize, &w); err != nil {
		return fmt.Errorf("rollout: reading a directive: %w", err)
	}
	*d = Directive{w.Serial, w.Stable, w.Candidate, w.Reached}
	return nil
}

func (w wireDirective) check() error {
	switch {
	case len(w.Reached) > maxStages:
		return fmt.Errorf("it has %d stages, and the limit is %d", len(w.Reached), maxStages)
	case len(w.Reached) > 0 && w.Candidate.ID == "":
		return errors.New("it has stages but no candidate")
	}
	for _, c := range w.Reached {
		if err := c.check(); err != nil {
			return err
		}
	}
	return cmp.Or(w.Stable.check(), w.Candidate.check())
}

// decode reads the format first, so that a later one is named as such whatever its shape.
func decode(b []byte, limit int, into interface{ check() error }) error {
	if len(b) > limit {
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(b), limit)
	}
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(b, &header); err != nil {
		return err
	}
	if header.Format != wireFormat {
		return fmt.Errorf("it has format %d, and this release reads only %d", header.Format, wireFormat)
	}
	if err := json.Unmarshal(b, into); err != nil {
		return err
	}
	return into.check()
}
