//go:build linux

package faulttest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Each writer has keys of its own and numbers its batches, which follow from the seed. So a state is a
// prefix of the log only if it is, for every writer, exactly the result of that writer's first n
// batches, and the counts add up to its sequence number. The ballast is one batch before all others.
const (
	writers     = 3
	stamps      = 4
	ballastKeys = 2500
)

type batch struct {
	// It is written only if Counter holds the number before, which makes it safe to repeat.
	Counter  string
	Number   int
	Puts     map[string]string
	Deletes  []string
	Replicas int
}

// stampKey names keys that every batch of a writer sets to its number.
func stampKey(writer, i int) string { return fmt.Sprintf("w/%d/stamp%d", writer, i) }

func ballast(i int) (key, value string) {
	return fmt.Sprintf("ballast/%04d", i), fmt.Sprintf("weight %04d%1500s", i, "")
}

func ballastBatch() batch {
	b := batch{Counter: "ballast/0000", Number: 1, Puts: map[string]string{}}
	for i := range ballastKeys {
		key, value := ballast(i)
		b.Puts[key] = value
	}
	return b
}

func batchOf(writer, number int) batch {
	random := rand.New(rand.NewPCG(*seed, uint64(writer)<<32|uint64(number)))
	b := batch{Counter: stampKey(writer, 0), Number: number, Puts: map[string]string{}, Replicas: random.IntN(40) / 39 * 2}
	for i := range stamps {
		b.Puts[stampKey(writer, i)] = strconv.Itoa(number)
	}
	for _, i := range random.Perm(30)[:random.IntN(5)] {
		if key := fmt.Sprintf("w/%d/key%d", writer, i); random.IntN(3) == 0 {
			b.Deletes = append(b.Deletes, key)
		} else {
			b.Puts[key] = fmt.Sprintf("%0*d", random.IntN(100), number)
		}
	}
	return b
}

type counts [writers]int

type acknowledgement struct {
	writer, number int
	sequence       uint64
}

// history is all that the stores have said.
type history struct {
	mu           sync.Mutex
	states       [writers][]map[string]string // by number of batches
	acknowledged []acknowledgement
	seen         map[uint64]counts
	observations int
}

func (h *history) acknowledge(a acknowledgement) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.acknowledged = append(h.acknowledged, a)
}

func (h *history) stateOf(writer, batches int) map[string]string {
	for n := len(h.states[writer]); n <= batches; n++ {
		state := map[string]string{}
		if n > 0 {
			b := batchOf(writer, n)
			maps.Copy(state, h.states[writer][n-1])
			maps.Copy(state, b.Puts)
			maps.DeleteFunc(state, func(key, _ string) bool { return slices.Contains(b.Deletes, key) })
		}
		h.states[writer] = append(h.states[writer], state)
	}
	return h.states[writer][batches]
}

// observe checks one observation by a process that has shown so much before, and moves that on.
func (h *history) observe(o observation, shown *counts) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.observations++
	var have counts
	want, sequence := map[string]string{}, uint64(1)
	for w := range writers {
		have[w], _ = strconv.Atoi(o.Items[stampKey(w, 0)])
		if have[w] < shown[w] {
			return fmt.Errorf("it went back from writer %d's batch %d to %d", w, shown[w], have[w])
		}
		maps.Copy(want, h.stateOf(w, have[w]))
		sequence += uint64(have[w])
	}
	if len(o.Items) > ballastKeys/2 {
		maps.Copy(want, ballastBatch().Puts)
	}
	if !maps.Equal(want, o.Items) {
		return fmt.Errorf("its %d items at %v are not the %d that batches %v leave", len(o.Items), o.Position, len(want), have)
	}
	if other, ok := h.seen[sequence]; o.Position.Sequence != sequence || ok && other != have {
		return fmt.Errorf("it has batches %v at %v, where another had %v at %d", have, o.Position, other, sequence)
	}
	h.seen[sequence], *shown = have, have
	for _, read := range o.Reads {
		key, value := read[0], read[1]
		if number, ok := strings.CutPrefix(key, "ballast/"); ok {
			i, _ := strconv.Atoi(number)
			if _, want := ballast(i); value != want {
				return fmt.Errorf("it served %.30q for %s", value, key)
			}
			continue
		}
		w := int(key[2] - '0')
		number, _ := strconv.Atoi(value)
		if number < shown[w] {
			return fmt.Errorf("%s was from batch %d when batch %d had been seen", key, number, shown[w])
		}
		shown[w] = number
	}
	return nil
}

// check judges the whole: the states form one chain, and each has exactly the acknowledged writes up to it.
func (h *history) check() error {
	sequences := slices.Sorted(maps.Keys(h.seen))
	for i, sequence := range sequences[1:] {
		for w := range writers {
			if h.seen[sequence][w] < h.seen[sequences[i]][w] {
				return fmt.Errorf("the state at %d does not extend the one at %d", sequence, sequences[i])
			}
		}
	}
	slices.SortFunc(h.acknowledged, func(a, b acknowledgement) int { return cmp.Compare(a.sequence, b.sequence) })
	for i, a := range h.acknowledged {
		at, _ := slices.BinarySearch(sequences, a.sequence)
		switch {
		case i > 0 && h.acknowledged[i-1].sequence == a.sequence:
			return fmt.Errorf("sequence number %d was given twice", a.sequence)
		case at == len(sequences) || h.seen[sequences[at]][a.writer] < a.number:
			return fmt.Errorf("the acknowledged write %+v is lost", a)
		case at > 0 && h.seen[sequences[at-1]][a.writer] >= a.number:
			return fmt.Errorf("the write %+v was seen before its position", a)
		}
	}
	return nil
}
