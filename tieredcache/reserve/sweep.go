package reserve

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/minio/minio-go/v7"
)

func (r *Reserve) keepSweeping(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute + rand.N(time.Hour)): // so that servers seldom start one together
		}
		if err := r.sweep(ctx); err != nil && ctx.Err() == nil {
			r.opts.Logger.Warn("expired objects stay in the reserve for now", "error", err)
		}
	}
}

// sweep deletes what has expired, unless a server has done so in the last day.
func (r *Reserve) sweep(ctx context.Context) error {
	watch := newWatchdog(ctx, r.longTimeout())
	defer watch.stop()
	marker := r.root() + "swept"
	last, err := r.client.StatObject(watch, r.opts.Bucket, marker, minio.StatObjectOptions{})
	if err = watch.explain("sweeping", err); err != nil && !errors.Is(err, fs.ErrNotExist) || r.now().Sub(last.LastModified) < day {
		return err
	}
	if err := r.put(watch, marker, nil); err != nil {
		return watch.explain("sweeping", err)
	}
	// A record must outlast every object that it covers.
	for folder, keep := range map[string]time.Duration{"objects/": r.opts.Retention + day, "purges/": r.opts.Retention + 2*day} {
		for found, err := range r.list(watch, r.root()+folder, "") {
			if err == nil && r.now().Sub(found.LastModified) > keep {
				err = r.client.RemoveObject(watch, r.opts.Bucket, found.Key, minio.RemoveObjectOptions{})
			}
			if err != nil {
				return watch.explain("sweeping", err)
			}
			watch.timer.Reset(watch.timeout)
		}
	}
	return nil
}
