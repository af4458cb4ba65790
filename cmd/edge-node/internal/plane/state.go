package plane

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

const stateFile = "state.json"

// stored is what a node keeps for itself, outside the store.
type stored struct {
	Switches []site.Switch `json:"switches,omitempty"`
	// Purged is the ID of the last purge in the log that it has applied.
	Purged int64 `json:"purged,omitempty"`
	// Pardoned is the ID of the last pardon that it has acted on.
	Pardoned int64   `json:"pardoned,omitempty"`
	Tainted  tainted `json:"tainted,omitzero"`
	// PromotedOver is what node.root said when this node was promoted. While it says the same, the promotion stands.
	PromotedOver string    `json:"promoted_over,omitempty"`
	StartedFrom  startFile `json:"started_from,omitzero"`
}

type localState struct {
	mu    sync.Mutex
	dir   *datadir.Dir
	value stored
	// foreign is set if the file is a later release's, and must stay as it is.
	foreign error
}

// load reads the file again, which another process may have written.
func (s *localState) load(dir *datadir.Dir, log *slog.Logger) stored {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, err := dir.ReadFile(stateFile)
	var value stored
	if err == nil {
		value, err = decode[stored](data)
	}
	switch s.dir, s.foreign = dir, nil; {
	case err == nil:
		s.value = value
	case errors.Is(err, errFormat):
		s.foreign = err
		fallthrough
	case !errors.Is(err, fs.ErrNotExist):
		log.Error("this node's own switches are forgotten", "file", dir.File(stateFile), "error", err)
	}
	return s.value
}

func (s *localState) get() stored {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value
}

// update changes the state in memory even if the disk fails.
func (s *localState) update(edit func(*stored)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if edit(&s.value); s.foreign != nil {
		return s.foreign
	}
	return s.dir.WriteFile(stateFile, encode(s.value))
}
