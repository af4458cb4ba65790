package reserve

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/codec"
)

const (
	maxDeletedURLs = 100
	// maxClockSkew is how far the clock of a server that purges may be behind that of one that stores.
	maxClockSkew = time.Minute
	// maxRecords is how many purges an object is held against.
	maxRecords     = 1000
	maxRecordBytes = 2 << 20
	// maxCachedBytes bounds the records in memory.
	maxCachedBytes = 32 << 20
)

// recordsFrom returns the start of the names of a site's records from a time on. They sort by time.
func (r *Reserve) recordsFrom(site string, t time.Time) (folder, start string) {
	folder = r.root() + "purges/" + digest(site) + "/"
	return folder, fmt.Sprintf("%s%020d", folder, max(t.UnixNano(), 0))
}

// Purge implements [cache.Reserve]. Use the cache's Purge, which calls it at the right moment.
func (r *Reserve) Purge(ctx context.Context, p cache.Purge) error {
	selector, err := cachekey.Compile(cachekey.Purge(p))
	if err != nil {
		return fmt.Errorf("reserve: %w", err)
	}
	watch := newWatchdog(ctx, 3*r.opts.Timeout) // the lower tiers wait for this
	defer watch.stop()
	keys, only := selector.Keys()
	if !only || len(p.URLs) > maxDeletedURLs {
		var record codec.Encoder
		(*cachekey.Purge)(&p).Encode(&record)
		record = binary.LittleEndian.AppendUint32(record, codec.Checksum(0, record))
		_, name := r.recordsFrom(p.Site, r.now())
		return watch.explain("recording a purge", r.put(watch, name+"-"+rand.Text(), record))
	}
	for key := range keys {
		for found, err := range r.list(watch, r.objectsOf(p.Site, key.URL()), "") {
			if err == nil {
				err = r.client.RemoveObject(watch, r.opts.Bucket, found.Key, minio.RemoveObjectOptions{})
			}
			if err != nil {
				return watch.explain("deleting an object", err)
			}
		}
		watch.timer.Reset(watch.timeout)
	}
	return watch.explain("deleting an object", watch.Err())
}

func (r *Reserve) put(ctx context.Context, name string, data []byte) error {
	_, err := r.client.Client.PutObject(ctx, r.opts.Bucket, name, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	return err
}

// list ends with an error if it could not list all, which the client's own iterator does not when ctx ends.
func (r *Reserve) list(ctx context.Context, prefix, after string) iter.Seq2[minio.ObjectInfo, error] {
	return func(yield func(minio.ObjectInfo, error) bool) {
		for found := range r.client.ListObjectsIter(ctx, r.opts.Bucket, minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, Recursive: true}) {
			if !yield(found, found.Err) || found.Err != nil {
				return
			}
		}
		if ctx.Err() != nil {
			yield(minio.ObjectInfo{}, ctx.Err())
		}
	}
}

// isPurged holds an object against the purges since it was stored or renewed.
func (r *Reserve) isPurged(ctx context.Context, key cachekey.Key, o *object) (bool, error) {
	folder, start := r.recordsFrom(key.Site(), o.renewed.Add(-maxClockSkew))
	var names []string
	for found, err := range r.list(ctx, folder, start) {
		if err != nil {
			return false, describe("listing purges", err)
		}
		if names = append(names, found.Key); len(names) >= maxRecords {
			return true, nil
		}
	}
	for _, name := range names {
		selector, err := r.record(ctx, name)
		if err != nil {
			return false, describe("reading a purge", err)
		}
		if selector == nil || selector.Selects(key, o.tags) {
			return true, nil
		}
	}
	return false, nil
}

// record returns nil for one that is corrupt, and so may have covered anything.
func (r *Reserve) record(ctx context.Context, name string) (*cachekey.Selector, error) {
	if selector := r.records.get(name); selector != nil {
		return selector, nil
	}
	body, _, _, err := r.client.GetObject(ctx, r.opts.Bucket, name, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxRecordBytes))
	if err != nil {
		return nil, err
	}
	selector := decodeRecord(data)
	r.records.put(name, selector, len(data))
	return selector, nil
}

func decodeRecord(data []byte) *cachekey.Selector {
	end := len(data) - 4
	if end < 0 || codec.Checksum(0, data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	d := codec.NewDecoder(data[:end])
	selector, err := cachekey.Compile(cachekey.DecodePurge(d))
	if err != nil || d.Finish() != nil {
		return nil
	}
	return selector
}

// recordCache spares reading records again, which never change.
type recordCache struct {
	mu     sync.Mutex
	byName map[string]*cachekey.Selector
	bytes  int
}

func (c *recordCache) get(name string) *cachekey.Selector {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byName[name]
}

func (c *recordCache) put(name string, selector *cachekey.Selector, storedBytes int) {
	bytes := 1024 + 8*storedBytes // the maps that it was compiled to
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += bytes; c.byName == nil || c.bytes > maxCachedBytes {
		c.byName, c.bytes = map[string]*cachekey.Selector{}, bytes
	}
	c.byName[name] = selector
}
