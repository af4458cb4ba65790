package reserve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/codec"
)

const (
	day = 24 * time.Hour
	// An object is renewed no more often than this. A cache may tell of a request as late, so it is kept for a day longer.
	renewalPeriod = day / 2
	// maxObjectBytes is the most that S3 takes, or copies, in one request.
	maxObjectBytes = 5_000_000_000
	maxLabelBytes  = 128 << 10
	// renewedField has the time, in Unix nanoseconds, up to which purges are known not to cover the object.
	renewedField = "Renewed"
)

// The layout below the prefix. Its first part is the version of all that is in it.
func (r *Reserve) root() string { return r.opts.Prefix + "/v1/" }

func (r *Reserve) objectsOf(site, url string) string {
	return r.root() + "objects/" + digest(site) + "/" + digest(url) + "-"
}

func (r *Reserve) nameOf(e cache.Entry) string { return r.objectsOf(e.Site, e.URL) + e.Variant }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// appendLabel writes what precedes the cache's data: a length, a checksum, and what purges need to know.
func appendLabel(b []byte, e cache.Entry) []byte {
	var label codec.Encoder
	label.Text(e.URL)
	label.List(e.Tags)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(label)))
	return append(binary.LittleEndian.AppendUint32(b, codec.Checksum(0, label)), label...)
}

func readLabel(in io.Reader) (url string, tags []string, err error) {
	var start [8]byte
	if _, err := io.ReadFull(in, start[:]); err != nil {
		return "", nil, err
	}
	label := make([]byte, min(binary.LittleEndian.Uint32(start[:]), maxLabelBytes))
	if _, err := io.ReadFull(in, label); err != nil {
		return "", nil, err
	}
	if codec.Checksum(0, label) != binary.LittleEndian.Uint32(start[4:]) {
		return "", nil, codec.ErrMalformed
	}
	d := codec.NewDecoder(label)
	return d.Text(), d.List(), d.Finish()
}

func stamp(t time.Time) map[string]string {
	return map[string]string{renewedField: strconv.FormatInt(t.UnixNano(), 10)}
}

// Store implements [cache.Reserve]. It ignores what is fresh for too short a time, or is over 5 GB.
func (r *Reserve) Store(ctx context.Context, e cache.Entry, data io.Reader) error {
	label := appendLabel(nil, e)
	size := int64(len(label)) + e.Size
	if e.Lifetime < r.opts.MinLifetime || size > maxObjectBytes {
		return nil
	}
	watch := newWatchdog(ctx, r.longTimeout())
	defer watch.stop()
	_, err := r.client.Client.PutObject(watch, r.opts.Bucket, r.nameOf(e), watch.sending(io.MultiReader(bytes.NewReader(label), data)), size,
		minio.PutObjectOptions{UserMetadata: stamp(e.Fetched), DisableMultipart: true})
	return watch.explain("storing an object", err)
}

// object is open, and read up to the cache's data.
type object struct {
	io.ReadCloser
	etag    string
	renewed time.Time
	tags    []string
}

func (r *Reserve) openObject(ctx context.Context, e cache.Entry, timeout time.Duration) (*object, error) {
	watch := newWatchdog(ctx, timeout)
	body, info, _, err := r.client.GetObject(watch, r.opts.Bucket, r.nameOf(e), minio.GetObjectOptions{})
	if err != nil {
		defer watch.stop()
		return nil, watch.explain("reading an object", err)
	}
	renewed, _ := strconv.ParseInt(info.UserMetadata[renewedField], 10, 64) // without one, it has expired
	o := &object{ReadCloser: watch.receiving(body), etag: info.ETag, renewed: time.Unix(0, renewed)}
	var url string
	if url, o.tags, err = readLabel(o); err != nil || url != e.URL {
		defer o.Close()
		if err == nil || errors.Is(err, codec.ErrMalformed) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("reserve: the object is corrupt: %w", fs.ErrNotExist)
		}
		return nil, watch.explain("reading an object", err)
	}
	return o, nil
}

// check deletes an object that has expired or was purged, and then returns fs.ErrNotExist.
func (r *Reserve) check(ctx context.Context, e cache.Entry, o *object, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	scheme, host, target, _ := cachekey.SplitURL(e.URL)
	if r.now().Sub(o.renewed) <= r.opts.Retention+day {
		if purged, err := r.isPurged(ctx, cachekey.New(e.Site, scheme, host, target), o); err != nil || !purged {
			return err
		}
	}
	_ = r.client.RemoveObject(ctx, r.opts.Bucket, r.nameOf(e), minio.RemoveObjectOptions{}) // or else the sweep will
	return fmt.Errorf("reserve: the object has expired or was purged: %w", fs.ErrNotExist)
}

// Load implements [cache.Reserve].
func (r *Reserve) Load(ctx context.Context, e cache.Entry) (io.ReadCloser, error) {
	o, err := r.openObject(ctx, e, r.opts.Timeout)
	if err != nil {
		return nil, err
	}
	if err := r.check(ctx, e, o, r.opts.Timeout); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Renew implements [cache.Reserve]. It copies the object onto itself, so a bucket's own rules for expiry count from now too.
func (r *Reserve) Renew(ctx context.Context, e cache.Entry) error {
	if e.Lifetime < r.opts.MinLifetime {
		return nil
	}
	now := r.now()
	o, err := r.openObject(ctx, e, r.longTimeout())
	if err == nil {
		if o.Close(); now.Sub(o.renewed) < renewalPeriod {
			return nil
		}
		err = r.check(ctx, e, o, r.longTimeout())
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, r.longTimeout())
		defer cancel()
		_, err = r.client.Client.CopyObject(ctx,
			minio.CopyDestOptions{Bucket: r.opts.Bucket, Object: r.nameOf(e), ReplaceMetadata: true, UserMetadata: stamp(now)},
			minio.CopySrcOptions{Bucket: r.opts.Bucket, Object: r.nameOf(e), MatchETag: o.etag})
		err = describe("renewing an object", err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *Reserve) longTimeout() time.Duration { return 15 * r.opts.Timeout }

// describe returns nil for nil. An object that is absent, or is no longer the one meant, is fs.ErrNotExist.
func describe(doing string, err error) error {
	if err == nil {
		return nil
	}
	if code := minio.ToErrorResponse(err).Code; code == minio.NoSuchKey || code == minio.PreconditionFailed {
		err = fs.ErrNotExist
	}
	return fmt.Errorf("reserve: %s: %w", doing, err)
}
