package plane

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
)

// tablePrefix is where the values of a Worker's table are, each under its place among the sorted keys, so
// that the keys stay sealed too. Every version of a table has its own, and so they roll out and back with a script.
func tablePrefix(siteName string, file config.Hash) string {
	return fmt.Sprintf("%s%s/%v/", kvPrefix, siteName, file)
}

// bindTables has a site's Worker read its tables from the store.
func (c *compiler) bindTables(s *config.Site) {
	if s.Worker == nil {
		return
	}
	for name, table := range s.Worker.Tables {
		prefix := tablePrefix(s.Name, table.File)
		table.Value = func(ctx context.Context, i int) ([]byte, error) {
			value, err := vault{c.plane}.Get(ctx, prefix+strconv.Itoa(i))
			if held := c.plane.held.Load(); err != nil && held != nil && (*held)[table.File] != nil {
				return (*held)[table.File][i], nil
			}
			return value, err
		}
		s.Worker.Tables[name] = table
	}
}

// heldTables has the values of tables that the store may cease to have while they are in use, by their file.
type heldTables map[config.Hash][][]byte

// holdTables copies the tables of the chosen sites into memory, and lets go of all others. Only one goroutine
// calls it at a time: the agent's during a term, and otherwise the one that has p.managing.
func (p *Plane) holdTables(isChosen func(*site.Site) bool) {
	next, before := heldTables{}, p.held.Load()
	for _, m := range p.opts.Router.Current().Members() {
		if m.Config().Worker == nil || m.Source == (config.Hash{}) || !isChosen(m.Site) {
			continue
		}
		for name, table := range m.Config().Worker.Tables {
			if before != nil && next[table.File] == nil {
				next[table.File] = (*before)[table.File]
			}
			if next[table.File] != nil {
				continue
			}
			var err error
			if next[table.File], err = p.readTable(name, table.File); err != nil {
				p.log.Warn("a Worker may be unable to read its table", "site", m.Name(), "table", name, "error", err)
			}
		}
	}
	p.held.Store(&next)
}

func everySite(*site.Site) bool { return true }

func (p *Plane) readTable(name string, file config.Hash) (values [][]byte, err error) {
	data, err := p.compiler.load(file)
	if err == nil {
		_, values, err = config.ParseTable(name, data)
	}
	return values, err
}

// putTables writes those of the touched sites' tables that the store lacks. Their blobs must be there.
func (r *root) putTables(ctx context.Context, touched []version.Touch) error {
	batch := batcher{ctx: ctx, store: r.store}
	for _, t := range touched {
		if t.After == (config.Hash{}) {
			continue
		}
		source, err := config.LoadSource(t.After, r.compiler.load)
		if err != nil {
			return err
		}
		for _, name := range source.Tables {
			if err := r.putTable(&batch, name, t.Name, source.Files[name]); err != nil {
				return err
			}
		}
	}
	return batch.flush()
}

// putTable writes the first value last, and collectBlobs deletes it first, so a table that has it is whole.
func (r *root) putTable(batch *batcher, name, siteName string, file config.Hash) error {
	prefix := tablePrefix(siteName, file)
	if _, err := (vault{r.Plane}).Get(batch.ctx, prefix+"0"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	values, err := r.readTable(name, file)
	for i := len(values) - 1; i >= 0; i-- {
		batch.putSealed(r.keys, prefix+strconv.Itoa(i), values[i])
	}
	return err
}

// blobOf returns the hash of the blob that a key is a part of, or was unpacked from.
func blobOf(key string) (hash config.Hash, ok bool) {
	parts := strings.Split(key, "/")
	err := hash.UnmarshalText([]byte(parts[len(parts)-2]))
	return hash, err == nil
}
