package plane

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

// LastStartedFrom reports whether the node in c's data directory last started from c's file. Only then are the
// sites that it has stored an earlier state of that file, and not of some other.
func LastStartedFrom(c *config.Config) bool {
	dir, dirErr := datadir.Resolve(c.Node.DataDir)
	data, readErr := os.ReadFile(filepath.Join(dir, stateFile))
	state, err := decode[stored](data)
	return errors.Join(dirErr, readErr, err) == nil && state.File == c.Path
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
	if p.state.get().File != c.Path {
		if err := p.state.update(func(s *stored) { s.File = c.Path }); err != nil {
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
