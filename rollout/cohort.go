package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

// Node is a process that runs versions. It has up to 16 labels, and each string up to 128 bytes.
type Node struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

func (n Node) check() error {
	return cmp.Or(checkName("the node's name", n.Name), checkLabels(n.Labels))
}

// cohort is what a stage chooses, in the form that a directive carries.
type cohort struct {
	Labels  map[string]string `json:"labels,omitempty"`
	Percent float64           `json:"percent,omitzero"`
	// AlsoNode and AlsoUnit are taken whatever their hashes, so that a small share is not empty.
	AlsoNode    string   `json:"also_node,omitzero"`
	Units       []string `json:"units,omitempty"`
	UnitPercent float64  `json:"unit_percent,omitzero"`
	AlsoUnit    string   `json:"also_unit,omitzero"`
}

// rank places a name from 0 up to 100. Nodes of different releases must agree on it, so it can never change.
func rank(name string) float64 {
	sum := sha256.Sum256([]byte(name))
	return float64(binary.BigEndian.Uint32(sum[:])) * 100 / (1 << 32)
}

// lowestRanked returns the name that a growing share would take first.
func lowestRanked(names []string) string {
	first, lowest := "", 100.0
	for _, name := range names {
		if r := rank(name); r < lowest {
			first, lowest = name, r
		}
	}
	return first
}

func (c cohort) check() error {
	if !within(c.Percent, 0, 100) || !within(c.UnitPercent, 0, 100) {
		return fmt.Errorf("its Percent is %v and its UnitPercent %v: each must be from 0 to 100", c.Percent, c.UnitPercent)
	}
	for _, unit := range c.Units {
		if err := checkUnit(unit); err != nil {
			return err
		}
	}
	return checkLabels(c.Labels)
}

// checkUnit leaves room for a domain name.
func checkUnit(unit string) error { return checkText("a unit's name", unit, 2*maxName) }

func (c cohort) limitsNodes() bool { return c.Percent > 0 && c.Percent < 100 }
func (c cohort) limitsUnits() bool {
	return c.UnitPercent < 100 && (c.UnitPercent > 0 || len(c.Units) > 0)
}

func (c cohort) matchesLabels(n Node) bool {
	for key, want := range c.Labels {
		if got, ok := n.Labels[key]; !ok || got != want {
			return false
		}
	}
	return true
}

func (c cohort) takesNode(n Node) bool {
	return c.matchesLabels(n) && (!c.limitsNodes() || n.Name == c.AlsoNode || rank(n.Name) < c.Percent)
}

func (c cohort) takesUnit(unit string) bool {
	return !c.limitsUnits() || unit != "" && unit == c.AlsoUnit || slices.Contains(c.Units, unit) || rank(unit) < c.UnitPercent
}

// spareNode returns the node to add if the cohort takes none of the fleet but could.
func (c cohort) spareNode(fleet []Node) string {
	var eligible []string
	for _, n := range fleet {
		if c.takesNode(n) {
			return ""
		}
		if c.matchesLabels(n) {
			eligible = append(eligible, n.Name)
		}
	}
	return lowestRanked(eligible)
}
