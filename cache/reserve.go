package cache

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/archive"
	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

const (
	renewalPeriod = 12 * time.Hour
	maxUploads    = 32
	// reserveHealth is the reserve's name among the peers' URLs.
	reserveHealth = "reserve"
)

// Reserve is a large, slow store that outlives what the servers evict. Package tieredcache/reserve
// keeps one in S3. Its methods are called concurrently, and must give up by themselves when the store hangs.
type Reserve interface {
	// Load returns the data of the entry that has e's Site, URL and Variant, or an error that wraps fs.ErrNotExist.
	Load(ctx context.Context, e Entry) (io.ReadCloser, error)
	// Store is offered each response with status 200 that came from an origin, in e.Size bytes of
	// data. It may ignore it, and return nil.
	Store(ctx context.Context, e Entry, data io.Reader) error
	// Renew says that the entry, if there is one, was requested. A server says so at most twice a day.
	Renew(ctx context.Context, e Entry) error
	// Purge sees to it that Load returns nothing that p selects, of what was fetched before now.
	Purge(ctx context.Context, p Purge) error
}

// Entry describes a response to a Reserve. Load is given only the first three fields.
type Entry struct {
	// Variant tells apart the responses for one URL. It is empty, or 32 hexadecimal digits.
	Site, URL, Variant string
	// Tags are in lower case.
	Tags []string
	// Fetched is when the origin was asked, and Lifetime is how long its answer is fresh.
	Fetched  time.Time
	Lifetime time.Duration
	Size     int64
}

// reserveClient keeps a URL's first variant under no name. Its Vary then gives the names of the others.
type reserveClient struct {
	Reserve
	cache   *Cache
	uploads atomic.Int32
}

func entryOf(head *object.Head, variant string) Entry {
	return Entry{Site: head.Key.Site(), URL: head.Key.URL(), Variant: variant, Tags: head.Tags, Fetched: head.Requested, Lifetime: head.Lifetime}
}

func variantName(partition string, variant rfc.Variant) string {
	return hex.EncodeToString([]byte(digest([]string{partition, string(variant[:])})))
}

// note counts a failure, and gives the reserve a rest.
func (r *reserveClient) note(ctx context.Context, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
		return
	}
	r.cache.counters.reserveErrors.Add(1)
	if r.cache.health.Failed(reserveHealth, time.Now()) {
		r.cache.warn("the reserve failed, and is passed over until it answers again", "error", err)
	}
}

func (r *reserveClient) isResting() bool { return r.cache.health.Resting(reserveHealth, time.Now()) }

var errOtherKey = errors.New("it is another URL's")

// kept is a response in the reserve, with its body open.
type kept struct {
	*archive.Packed
	io.Closer
}

// open returns nil if the entry cannot be had.
func (r *reserveClient) open(ctx context.Context, key cachekey.Key, variant string) *kept {
	if !r.cache.health.Admit(reserveHealth, time.Now()) {
		return nil
	}
	data, err := r.Load(ctx, Entry{Site: key.Site(), URL: key.URL(), Variant: variant})
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		r.cache.health.Succeeded(reserveHealth)
	}
	if r.note(ctx, err); err != nil {
		return nil
	}
	packed, err := archive.Unpack(data)
	if err != nil || packed.Head.Key != key {
		r.cache.counters.reserveErrors.Add(1)
		r.cache.warn("an object in the reserve cannot be used", "error", cmp.Or(err, errOtherKey))
		data.Close()
		return nil
	}
	return &kept{packed, data}
}

func (r *reserveClient) find(ctx context.Context, f *fill) *kept {
	partition := f.x.terms.Partition
	k := r.open(ctx, f.key(), "")
	if k != nil && !k.Head.Answers(partition, f.asked) {
		k.Close()
		k = r.open(ctx, f.key(), variantName(partition, rfc.VariantOf(k.Head.Vary, f.asked)))
	}
	if k != nil && (!k.Head.Answers(partition, f.asked) || !k.Head.Admits(f.asked)) {
		k.Close()
		return nil
	}
	return k
}

// fetch answers a fill from the reserve if it can, and otherwise from the origin.
func (r *reserveClient) fetch(f *fill, w http.ResponseWriter, request *http.Request) {
	ctx := request.Context()
	k := r.find(ctx, f)
	if k == nil {
		f.fetchFromOrigin(w, request)
		return
	}
	defer k.Close()
	out := splice.New(w)
	h, now := k.Head.Header(), time.Now()
	h["Age"], h["Cache-Status"] = []string{itoa(int64(k.Head.Age(now) / time.Second))}, []string{"reserve; hit"}
	if k.Head.Use(now, &f.x.wish) != rfc.Serve {
		conditional := request.Clone(ctx)
		k.Head.Ask(conditional.Header)
		answer := &validation{Writer: out, coversError: k.Head.CoversError(now, &f.x.wish)}
		switch f.fetchFromOrigin(answer, conditional); {
		case answer.withheld == 0:
			out.Finish()
			return
		case answer.withheld != http.StatusNotModified:
			h["Cache-Status"] = []string{"reserve; fwd=stale; detail=stale-if-error"}
		case k.Head.ConfirmedBy(out.Header()):
			rfc.Update(h, out.Header())
			h["Cache-Status"] = []string{"reserve; fwd=stale; fwd-status=304"}
		default:
			h = nil
		}
		out.Restart()
	}
	if f.fromOrigin = false; h == nil || !r.send(ctx, out, k, h) {
		out.Restart()
		f.fetchFromOrigin(out, request)
	}
	out.Finish()
}

// send reports false if the origin must finish the response.
func (r *reserveClient) send(ctx context.Context, w http.ResponseWriter, k *kept, h http.Header) bool {
	h["Content-Length"] = []string{itoa(k.Size)}
	splice.Merge(w.Header(), h)
	w.WriteHeader(k.Head.Status)
	if err := k.Copy(w); err != nil && !errors.Is(err, archive.ErrReceiver) {
		r.cache.counters.reserveErrors.Add(1)
		return ctx.Err() != nil
	}
	r.cache.counters.reserveHits.Add(1)
	r.renew(k.Head)
	return true
}

// validation lets the origin's answer through, unless the reserve's response is to be sent instead.
type validation struct {
	*splice.Writer
	coversError bool
	begun       bool
	withheld    int // the status
}

func (w *validation) WriteHeader(status int) {
	if !w.begun && (status == http.StatusNotModified || w.coversError && rfc.IsError(status)) {
		w.withheld = status
	}
	if w.begun = w.begun || status >= http.StatusOK; w.withheld == 0 {
		w.Writer.WriteHeader(status)
	}
}

func (w *validation) Write(data []byte) (int, error) {
	if w.begun = true; w.withheld != 0 {
		return len(data), nil
	}
	return w.Writer.Write(data)
}

func (w *validation) Flush() { _ = w.FlushError() }

func (w *validation) FlushError() error {
	if w.begun = true; w.withheld != 0 {
		return nil
	}
	return w.Writer.FlushError()
}

// keep offers the reserve what a fill has stored. A purge cancels the fill's context.
func (r *reserveClient) keep(f *fill, stored *store.Object) {
	defer r.uploads.Add(-1)
	head, ctx := stored.Head, f.x.r.Context()
	if r.uploads.Add(1) > maxUploads || head.Status != http.StatusOK || head.Lifetime == 0 || f.x.copyOf != "" || r.isResting() {
		return
	}
	e := entryOf(head, "")
	if len(head.Vary) > 0 || head.Partition != "" {
		if first := r.open(ctx, head.Key, ""); first != nil {
			if first.Close(); !first.Head.Answers(head.Partition, f.asked) {
				e.Variant = variantName(head.Partition, rfc.VariantOf(first.Head.Vary, f.asked))
			}
		}
	}
	var data io.Reader
	data, e.Size = archive.Pack(head, stored.Size, stored.Copy)
	if r.note(ctx, r.Store(ctx, e, data)); r.cache.fills.isPurged(f) { // the upload may have won the race
		r.cache.chores.start("forget "+string(head.Key), func(ctx context.Context) { r.forget(ctx, head.Key) })
	}
}

func (r *reserveClient) renew(head *object.Head) {
	if head.Status != http.StatusOK || r.isResting() {
		return
	}
	variant := variantName(head.Partition, head.Variant)
	r.cache.chores.start("renew "+string(head.Key)+variant, func(ctx context.Context) {
		if r.note(ctx, r.Renew(ctx, entryOf(head, ""))); len(head.Vary) > 0 || head.Partition != "" {
			r.note(ctx, r.Renew(ctx, entryOf(head, variant)))
		}
	})
}

func (r *reserveClient) forget(ctx context.Context, key cachekey.Key) {
	r.note(ctx, r.Purge(ctx, Purge{Site: key.Site(), URLs: []string{key.URL()}}))
}
