package rollout

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/foreshore-go/foreshore/internal/filelock"
	"github.com/foreshore-go/foreshore/rollout/internal/safefile"
)

const (
	journalFile = "applier.state"
	// remembered bounds both the earlier good versions and the bans.
	remembered = 16
)

type identity struct {
	Version string `json:"version"`
	Digest  string `json:"digest"`
}

// source is a version before parsing. Its zero value is no version.
type source struct {
	identity
	Size int `json:"size"`
	data []byte
}

func newSource(version string, data []byte) source {
	digest := sha256.Sum256(data)
	return source{identity{version, hex.EncodeToString(digest[:])}, len(data), data}
}

type ban struct {
	identity
	Reason string `json:"reason"`
}

// journal is what an Applier keeps on disk: a line of JSON, the good version's data, and the trial's.
type journal struct {
	Good  source `json:"good,omitzero"`
	Trial source `json:"trial,omitzero"`
	// Running is set while a process has Trial on probation. To find it set is to find a crash.
	Running bool       `json:"running,omitzero"`
	Earlier []identity `json:"earlier,omitempty"`
	Bans    []ban      `json:"bans,omitempty"`
}

func (j journal) current() source {
	if j.Trial.Version != "" {
		return j.Trial
	}
	return j.Good
}

func (j journal) banned(id identity) (reason string, banned bool) {
	for _, b := range j.Bans {
		if b.identity == id {
			return b.Reason, true
		}
	}
	return "", false
}

func (j journal) withGood(s source) journal {
	if i := slices.Index(j.Earlier, s.identity); i >= 0 {
		j.Earlier = j.Earlier[:i] // what was rolled back is trusted no more
	} else if j.Good.Version != "" && j.Good.identity != s.identity {
		j.Earlier = appendBounded(j.Earlier, j.Good.identity, remembered)
	}
	j.Good, j.Trial, j.Running = s, source{}, false
	return j
}

func (j journal) withTrialBanned(reason string) journal {
	j.Bans = appendBounded(j.Bans, ban{j.Trial.identity, reason}, remembered)
	j.Trial, j.Running = source{}, false
	return j
}

// appendBounded returns a copy of list with item added, less the oldest if there are more than limit.
func appendBounded[E any](list []E, item E, limit int) []E {
	return append(slices.Clone(list[max(0, len(list)+1-limit):]), item)
}

func (j journal) encode() ([]byte, error) {
	header, err := json.Marshal(j)
	return slices.Concat(header, []byte("\n"), j.Good.data, j.Trial.data), err
}

func decodeJournal(b []byte) (journal, error) {
	var j journal
	header, data, _ := bytes.Cut(b, []byte("\n"))
	if err := json.Unmarshal(header, &j); err != nil {
		return journal{}, fmt.Errorf("%w: %w", safefile.ErrDamaged, err)
	}
	if j.Good.Size < 0 || j.Good.Size > len(data) || j.Trial.Size != len(data)-j.Good.Size {
		return journal{}, fmt.Errorf("%w: its sizes do not add up", safefile.ErrDamaged)
	}
	j.Good.data, j.Trial.data = data[:j.Good.Size:j.Good.Size], data[j.Good.Size:]
	return j, nil
}

func (a *Applier[T]) save(j journal) error {
	if a.opts.Dir == "" {
		return nil
	}
	b, err := j.encode()
	if err == nil {
		err = safefile.Write(filepath.Join(a.opts.Dir, journalFile), b)
	}
	if err != nil {
		a.diskErrors.Add(1)
	}
	return err
}

func (a *Applier[T]) saveOrLog() {
	if err := a.save(a.journal); err != nil {
		a.opts.Logger.Error("cannot keep the configuration on disk", "error", err)
	}
}

func (a *Applier[T]) open() (err error) {
	if err := os.MkdirAll(a.opts.Dir, 0o700); err != nil {
		return err
	}
	if a.dirLock, err = filelock.Acquire(filepath.Join(a.opts.Dir, "applier.lock")); err != nil {
		return err
	}
	b, err := safefile.Read(filepath.Join(a.opts.Dir, journalFile), 2*maxApplierSize+MaxRecordBytes)
	if err == nil {
		a.journal, err = decodeJournal(b)
	}
	switch {
	case err == nil:
		a.resume()
	case errors.Is(err, safefile.ErrDamaged):
		a.diskErrors.Add(1)
		a.reject(Rejection{Reason: err.Error()})
	case !errors.Is(err, fs.ErrNotExist):
		a.dirLock.Close()
		return err
	}
	return nil
}

// resume carries on from the journal.
func (a *Applier[T]) resume() {
	if a.journal.Running {
		a.banTrial("the process crashed while it was on probation")
		a.saveOrLog()
	}
	if a.good = a.reload(&a.journal.Good); a.good != nil {
		a.current.Store(a.good)
	}
	if a.journal.Trial.Version == "" {
		return
	}
	a.journal.Running = true
	a.saveOrLog()
	trial := a.reload(&a.journal.Trial)
	switch {
	case trial == nil:
		a.journal.Running = false
	case a.good == nil || a.opts.Probation < 0:
		a.journal, a.good = a.journal.withGood(a.journal.Trial), trial
		a.current.Store(trial)
	default:
		a.current.Store(trial)
		a.beginProbation(trial)
		return
	}
	a.saveOrLog()
}

// reload parses a saved version, and drops it if that fails, as it may under a new release.
func (a *Applier[T]) reload(s *source) *Snapshot[T] {
	if s.Version == "" {
		return nil
	}
	snapshot, err := a.parse(context.Background(), *s, nil)
	if err != nil {
		a.reject(Rejection{Version: s.Version, Reason: "loading it from disk: " + err.Error()})
		*s = source{}
	}
	return snapshot
}
