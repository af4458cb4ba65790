package plane

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

// startFile is a configuration file, whatever its sites. The node section is part of it since a file that was cut
// short, or indented wrongly, may have lost listeners along with its sites.
type startFile struct {
	Path        string      `json:"path"`
	NodeSection config.Hash `json:"node_section"`
}

func startFileOf(c *config.Config) startFile {
	if c.Path == "" {
		return startFile{}
	}
	return startFile{c.Path, c.Bundle.NodeSection}
}

// LastStartedFrom reports whether the node in c's data directory last started from c's file. Only then are the
// sites that it has stored an earlier state of that file, and not of some other.
func LastStartedFrom(c *config.Config) bool {
	dir, dirErr := datadir.Resolve(c.Node.DataDir)
	data, readErr := os.ReadFile(filepath.Join(dir, stateFile))
	state, err := decode[stored](data)
	return errors.Join(dirErr, readErr, err) == nil && state.StartedFrom == startFileOf(c)
}

// noteFile is the last step of a start. If the file's sites do not read, the node needs a version of its own.
func (p *Plane) noteFile() error {
	c := &p.opts.Config
	if c.SitesFault != nil {
		if p.opts.Router.Current() == nil {
			return c.SitesFault
		}
		p.log.Error("the file's sites do not read, so the last good version is served", "error", c.SitesFault)
	}
	if file := startFileOf(c); p.state.get().StartedFrom != file {
		if err := p.state.update(func(s *stored) { s.StartedFrom = file }); err != nil {
			p.log.Warn("a fault in the file's sites would stop the next start", "error", err)
		}
	}
	return nil
}

func (p *Plane) firstFileFault() string {
	if err := p.opts.Config.SitesFault; err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return first
	}
	return ""
}
