package disk

import (
	"os"

	"github.com/foreshore-go/foreshore/internal/atomicfile"
	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

var identityName = []byte("identity")

// Identity is a copy, in a small file of its own, of what a directory must remember when its
// database is damaged or not there yet. A database that can be read overrules it.
type Identity struct {
	IsRoot         bool
	Self, Database record.ID
}

// ReadIdentity reads what Write wrote.
func ReadIdentity(path string) (Identity, error) {
	stored, err := os.ReadFile(path)
	if err != nil {
		return Identity{}, err
	}
	d, err := openVersioned(identityName, stored)
	if err != nil {
		return Identity{}, err
	}
	id := Identity{IsRoot: d.Bool(), Self: record.DecodeID(d), Database: record.DecodeID(d)}
	if d.Finish() != nil {
		return Identity{}, corrupt("the identity file is malformed")
	}
	return id, nil
}

// Write replaces the file durably, unless it says the same already.
func (id Identity) Write(path string) error {
	if old, err := ReadIdentity(path); err == nil && old == id {
		return nil
	}
	var e codec.Encoder
	e.Int(formatVersion)
	e.Bool(id.IsRoot)
	id.Self.Encode(&e)
	id.Database.Encode(&e)
	return atomicfile.Write(path, seal(identityName, e))
}
