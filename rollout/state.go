package rollout

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
)

// Kind says how a version went out.
type Kind string

// The kinds.
const (
	KindStaged    Kind = "staged"
	KindEmergency Kind = "emergency"
	KindRollback  Kind = "rollback"
)

// Outcome says how far a change has got.
type Outcome string

// The outcomes. After RolledBack or Aborted, the version before is the stable one.
const (
	InProgress Outcome = "in progress"
	Completed  Outcome = "completed"
	RolledBack Outcome = "rolled back"
	Aborted    Outcome = "aborted"
)

// Entry is one change in a controller's history.
type Entry struct {
	Kind    Kind    `json:"kind"`
	Version Version `json:"version"`
	// Previous is the ID of the version that was stable when it started.
	Previous string `json:"previous,omitzero"`
	// Author started it. For a rollback, that need not be the version's author.
	Author  string    `json:"author,omitzero"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Outcome Outcome   `json:"outcome"`
	// Stage is the name of the last that it reached.
	Stage string `json:"stage,omitzero"`
	// Reason says why it was rolled back or aborted, or why an operator went back to it.
	Reason string `json:"reason,omitzero"`
}

// state is the controller's main record. Every transition is one write of it, so a crash cannot
// leave half of one. Its methods do no I/O, and change nothing that a copy shares.
type state struct {
	Format   int     `json:"format"`
	Owner    string  `json:"owner"`
	Serial   uint64  `json:"serial"`
	Versions uint64  `json:"versions"`
	Stable   Version `json:"stable,omitzero"`
	// Baseline is the stable version's traffic, when it was last seen to have enough.
	Baseline decide.Sample `json:"baseline,omitzero"`
	// Rollout is that of the last entry, while it is in progress.
	Rollout progress `json:"rollout,omitzero"`
	History []Entry  `json:"history,omitempty"`
}

type progress struct {
	Plan   Plan `json:"plan"`
	Stage  int  `json:"stage"`
	Paused bool `json:"paused,omitzero"`
	// Spares has an element for each stage.
	Spares []spare `json:"spares"`
}

// spare is what a stage takes because its percentages would take nothing.
type spare struct {
	Node string `json:"node,omitzero"`
	Unit string `json:"unit,omitzero"`
}

func (s *state) check() error {
	if !s.active() {
		return nil
	}
	if p := s.Rollout; p.Stage < 0 || p.Stage >= len(p.Plan.Stages) || len(p.Spares) != len(p.Plan.Stages) {
		return errors.New("its rollout is at no stage of its plan")
	}
	return s.Rollout.Plan.check()
}

func (s *state) latest() Entry {
	if len(s.History) == 0 {
		return Entry{}
	}
	return s.History[len(s.History)-1]
}

func (s *state) editLatest() *Entry {
	s.History = slices.Clone(s.History)
	return &s.History[len(s.History)-1]
}

func (s *state) active() bool { return s.latest().Outcome == InProgress }

func (s *state) cohort(stage int) cohort {
	c, spare := s.Rollout.Plan.Stages[stage].cohort(), s.Rollout.Spares[stage]
	c.AlsoNode, c.AlsoUnit = spare.Node, spare.Unit
	return c
}

func (s *state) directive() Directive {
	d := Directive{Serial: s.Serial, Stable: s.Stable}
	if s.active() {
		d.Candidate = s.latest().Version
		for stage := range s.Rollout.Stage + 1 {
			d.reached = append(d.reached, s.cohort(stage))
		}
	}
	return d
}

// reissue makes the next directive a new one, with a serial above both its last and floor.
func (s *state) reissue(now time.Time, floor uint64) {
	s.Serial = max(s.Serial+1, floor+1, uint64(max(0, now.UnixMicro())))
}

func (s *state) record(now time.Time, e Entry) {
	e.Previous, e.Started = s.Stable.ID, now.UTC()
	s.History = appendBounded(s.History, e, MaxHistory)
	s.reissue(now, 0)
}

func (s *state) begin(now time.Time, kind Kind, v Version, p progress, fleet []Node) {
	s.Versions++
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", s.Owner, now.UnixNano(), v.Data))
	v.ID, v.Time, v.Data = fmt.Sprintf("v%d-%x", s.Versions, sum[:4]), now.UTC(), bytes.Clone(v.Data)
	s.record(now, Entry{Kind: kind, Version: v, Author: v.Author, Outcome: InProgress})
	s.Rollout = p
	s.enter(now, 0, fleet)
}

func (s *state) enter(now time.Time, stage int, fleet []Node) {
	s.Rollout.Stage, s.Rollout.Spares = stage, slices.Clone(s.Rollout.Spares)
	s.Rollout.Spares[stage].Node = s.cohort(stage).spareNode(fleet)
	s.editLatest().Stage = s.Rollout.Plan.Stages[stage].Name
	s.reissue(now, 0)
}

// advance follows a stage that has passed with this traffic.
func (s *state) advance(now time.Time, candidate, control decide.Sample, fleet []Node) {
	if next := s.Rollout.Stage + 1; next < len(s.Rollout.Plan.Stages) {
		s.Baseline = control
		s.enter(now, next, fleet)
		return
	}
	if candidate.Requests >= s.Rollout.Plan.MinRequests {
		s.Baseline = candidate
	}
	s.Stable = s.latest().Version
	s.end(now, Completed, "")
}

func (s *state) end(now time.Time, outcome Outcome, reason string) {
	e := s.editLatest()
	e.Outcome, e.Reason, e.Ended = outcome, clip(reason), now.UTC()
	s.Rollout = progress{}
	s.reissue(now, 0)
}

func (s *state) rollBack(now time.Time, to Version, author, reason string) {
	if s.active() {
		s.end(now, Aborted, "overtaken by a rollback to "+to.ID)
	}
	s.record(now, Entry{Kind: KindRollback, Version: to, Author: author, Outcome: Completed, Ended: now.UTC(), Reason: clip(reason)})
	s.Stable = to
}

// find takes an ID, its part before the hyphen, or nothing for the version before the present one.
func (s *state) find(id string) (Version, error) {
	if id == "" {
		if id = s.predecessor(); id == "" {
			return Version{}, errors.New("rollout: the history has no earlier version")
		}
	}
	matches := func(v Version) bool { return v.ID == id || strings.HasPrefix(v.ID, id+"-") }
	if matches(s.Stable) {
		return s.Stable, nil
	}
	for _, e := range s.History {
		if matches(e.Version) {
			return e.Version, nil
		}
	}
	return Version{}, fmt.Errorf("rollout: version %.128q is not among the last %d changes", id, MaxHistory)
}

// predecessor passes over rollbacks, so that a second one goes further back and does not undo the first.
func (s *state) predecessor() string {
	if s.active() {
		return s.Stable.ID
	}
	for _, e := range s.History {
		if e.Version.ID == s.Stable.ID && e.Kind != KindRollback {
			return e.Previous
		}
	}
	return ""
}
