package plane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/certs"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/seal"
	"github.com/foreshore-go/foreshore/quicksilver"
)

// ownSecretFile is made by a node that is given no secret.
const ownSecretFile = "store.secret"

// sealedPrefixes has every site's text and files, so nothing has to say which of them are secret.
var sealedPrefixes = []string{blobPrefix, kvPrefix, certs.Prefix}

// loadKeys puts the cluster's secrets first, so that a node that joins one still opens what it sealed alone.
func (p *Plane) loadKeys() (*seal.Keyring, error) {
	secrets := slices.Concat(p.node.Cluster.Secrets, p.node.Secrets)
	own, err := config.LoadSecrets(p.opts.Dir.File(ownSecretFile))
	if errors.Is(err, fs.ErrNotExist) {
		if err = nil; len(secrets) == 0 {
			own = []config.Secret{config.Secret(rand.Text() + rand.Text())}
			err = p.opts.Dir.WriteFile(ownSecretFile, append(slices.Clone(own[0]), '\n'))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("its secret: %w", err)
	}
	return seal.NewKeyring(cluster.Keys(append(secrets, own...), "sealed values")), nil
}

// unseal lets through a value from before there were seals.
func unseal(keys *seal.Keyring, key string, value []byte) ([]byte, error) {
	if !seal.IsSealed(value) {
		return value, nil
	}
	value, err := keys.Open(key, value)
	if errors.Is(err, seal.ErrUnknownKey) {
		err = fmt.Errorf("%w: add that secret to node.secret_file, and restart", err)
	}
	return value, err
}

// reseal puts every value under the first secret, after which the others can be removed.
func (r *root) reseal() error {
	var stale []string
	for _, prefix := range sealedPrefixes {
		for item, err := range r.store.Scan(r.ctx, prefix) {
			if err != nil {
				return err
			}
			if !r.keys.IsCurrent(item.Value) && (seal.IsSealed(item.Value) || r.opts.Dir.MayMigrate()) {
				stale = append(stale, item.Key)
			}
		}
	}
	var unopened error
	batch := batcher{ctx: r.ctx, store: r.store}
	for _, key := range stale {
		value, err := vault{r.Plane}.Get(r.ctx, key)
		if err != nil {
			unopened = err
			continue
		}
		batch.putSealed(r.keys, key, value)
	}
	err := errors.Join(batch.flush(), unopened)
	if err == nil && len(stale) > 0 {
		r.log.Info("the store is now sealed with the first secret", "values", len(stale))
	}
	return err
}

func (b *batcher) putSealed(keys *seal.Keyring, key string, value []byte) {
	sealed := keys.Seal(key, value)
	b.add(quicksilver.Put(key, sealed), len(sealed))
}

// checkBackup tries a backup in a scratch store, so that one which this node cannot open replaces nothing.
func (p *Plane) checkBackup(ctx context.Context, backup io.Reader) error {
	if p.keysErr != nil {
		return p.keysErr
	}
	dir, err := os.MkdirTemp(p.opts.Dir.Path(), ".backup")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch, err := quicksilver.Open(dir, quicksilver.Options{MemoryBytes: 4 << 20})
	if err != nil {
		return err
	}
	defer scratch.Close()
	if _, err := scratch.Restore(ctx, backup); err != nil {
		return err
	}
	for _, prefix := range sealedPrefixes {
		for item, err := range scratch.Scan(ctx, prefix) {
			if err == nil {
				_, err = unseal(p.keys, item.Key, item.Value)
			}
			if err != nil {
				return fmt.Errorf("the backup is not restored: %w", err)
			}
		}
	}
	return nil
}
