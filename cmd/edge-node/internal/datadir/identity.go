package datadir

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
)

const (
	identityFile    = "identity.json"
	identityVersion = 1
	maxIdentitySize = 4096
	secretSize      = 32
)

// Identity is what makes a node the same node after a restart.
type Identity struct {
	// Generation rises at each start, and wraps.
	Generation uint16
	secret     []byte
}

type storedIdentity struct {
	Version    int    `json:"version"`
	Generation uint16 `json:"generation"`
	Secret     []byte `json:"secret"`
}

// Key derives a key for one purpose.
func (id Identity) Key(purpose string) [sha256.Size]byte {
	mac := hmac.New(sha256.New, id.secret)
	mac.Write([]byte(purpose))
	return [sha256.Size]byte(mac.Sum(nil))
}

// NextIdentity returns the stored identity in its next generation. Losing an identity costs only
// some QUIC clients a timeout, so a damaged file or a full disk is logged and stops nothing.
func (d *Dir) NextIdentity(logger *slog.Logger) Identity {
	stored, err := readIdentity(d.File(identityFile))
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			logger.Warn("replacing an unreadable identity", "file", d.File(identityFile), "error", err)
		}
		stored = storedIdentity{Version: identityVersion, Secret: make([]byte, secretSize)}
		rand.Read(stored.Secret)
	}
	return d.advance(stored, logger)
}

// Bequest is an Identity on its way to a successor. It holds the secret.
type Bequest struct {
	Generation uint16 `json:"generation"`
	Secret     []byte `json:"secret"`
}

// Bequest returns what InheritIdentity needs.
func (id Identity) Bequest() Bequest { return Bequest{id.Generation, id.secret} }

// InheritIdentity is NextIdentity for a successor, and does not depend on the file.
func (d *Dir) InheritIdentity(from Bequest, logger *slog.Logger) (Identity, error) {
	if len(from.Secret) != secretSize {
		return Identity{}, fmt.Errorf("the running node's secret has %d bytes, not %d", len(from.Secret), secretSize)
	}
	return d.advance(storedIdentity{identityVersion, from.Generation, from.Secret}, logger), nil
}

func (d *Dir) advance(stored storedIdentity, logger *slog.Logger) Identity {
	stored.Generation++
	data, err := json.Marshal(stored)
	if err == nil {
		err = d.WriteVersioned(identityFile, identityVersion, data)
	}
	if err != nil {
		logger.Warn("the identity was not saved", "error", err)
	}
	return Identity{Generation: stored.Generation, secret: stored.Secret}
}

func readIdentity(path string) (stored storedIdentity, err error) {
	file, err := os.Open(path)
	if err != nil {
		return stored, err
	}
	defer file.Close()
	err = json.NewDecoder(io.LimitReader(file, maxIdentitySize)).Decode(&stored)
	if stored.Version > identityVersion {
		err = fmt.Errorf("it has version %d, and this release reads %d", stored.Version, identityVersion)
	} else if err == nil && (stored.Version != identityVersion || len(stored.Secret) != secretSize) {
		err = errors.New("it is not of version 1")
	}
	return stored, err
}
