package plane

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/seal"
	"github.com/foreshore-go/foreshore/quicksilver"
)

// A blob is stored in sealed chunks, of which only the last is short. That one may be empty.
const chunkBytes = 512 << 10

func chunkKey(hash config.Hash, i int) string { return fmt.Sprintf("%s%v/%d", blobPrefix, hash, i) }

func loadBlob(store *quicksilver.Store, keys *seal.Keyring, hash config.Hash) (data []byte, err error) {
	for i := 0; len(data) == i*chunkBytes; i++ {
		key := chunkKey(hash, i)
		chunk, err := store.Get(context.Background(), key)
		if err == nil {
			chunk, err = unseal(keys, key, chunk)
		}
		if err != nil {
			return nil, fmt.Errorf("reading a part of the configuration from the store: %w", err)
		}
		data = append(data, chunk...)
	}
	if sha256.Sum256(data) != hash {
		return nil, errors.New("a part of the configuration does not match its hash")
	}
	return data, nil
}

// batcher writes any number of ops, in batches within the store's limits.
type batcher struct {
	ctx   context.Context
	store *quicksilver.Store
	ops   []quicksilver.Op
	bytes int
	err   error
}

func (b *batcher) add(op quicksilver.Op, valueBytes int) {
	const keyBytes = 150
	if b.bytes+keyBytes+valueBytes > quicksilver.MaxBatchBytes/2 || len(b.ops) == quicksilver.MaxBatchOps {
		_ = b.flush() // the last call reports it
	}
	b.ops, b.bytes = append(b.ops, op), b.bytes+keyBytes+valueBytes
}

func (b *batcher) flush() error {
	if len(b.ops) > 0 && b.err == nil {
		_, b.err = b.store.Write(b.ctx, b.ops...)
	}
	b.ops, b.bytes = b.ops[:0], 0
	return b.err
}

// putBlob leaves out a blob that the store has whole.
func (b *batcher) putBlob(keys *seal.Keyring, hash config.Hash, data []byte) {
	if _, err := loadBlob(b.store, keys, hash); err == nil {
		return
	}
	for i := 0; i*chunkBytes <= len(data); i++ {
		chunk := data[i*chunkBytes : min(len(data), (i+1)*chunkBytes)]
		b.putSealed(keys, chunkKey(hash, i), chunk)
	}
}

// collectBlobs deletes those, and the tables, that no version in the history needs.
func (r *root) collectBlobs() error {
	r.changing.Lock()
	defer r.changing.Unlock()
	needed, versions := map[config.Hash]bool{}, [][]byte{r.controller.Status().Stable.Data}
	for _, entry := range r.controller.History() {
		versions = append(versions, entry.Version.Data)
	}
	for _, data := range versions {
		hash, manifest, err := r.compiler.manifestOf(data)
		if err != nil {
			return err
		}
		needed[hash] = true
		for _, entry := range manifest.Sites {
			if err := config.Reach(entry.Source, r.compiler.load, needed); err != nil {
				return err
			}
		}
	}
	unneeded := batcher{ctx: r.ctx, store: r.store}
	for _, prefix := range []string{kvPrefix, blobPrefix} {
		for item, err := range r.store.Scan(r.ctx, prefix) {
			if err != nil {
				return err
			}
			if hash, ok := blobOf(item.Key); ok && !needed[hash] {
				unneeded.add(quicksilver.Delete(item.Key), 0)
			}
		}
	}
	return unneeded.flush()
}
