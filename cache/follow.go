package cache

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
)

const (
	// A range that starts further than this beyond what a fill has so far is fetched by itself.
	maxRangeLead = 4 << 20
	// sizeWait is how long a range waits for a fill to reveal the size of its body.
	sizeWait = time.Second
)

// fetch answers from a fill: another request's if there is one to join, or else its own.
func (x *exchange) fetch(w *splice.Writer, m miss) error {
	c, t := x.cache, &x.cache.fills
	// What was never fresh is validated for each request, and so cannot be shared.
	collapse := x.waits < maxWaits && (m.stale == nil || m.stale.Head.IsShared())
	var own *fill
	for {
		t.mu.Lock()
		var other *fill
		if collapse {
			other = t.find(x, time.Now())
		}
		// A fill may have ended between the lookup and now.
		changed := collapse && other == nil && c.store.Changed(x.terms.Key, x.partition, x.r.Header, m.seen)
		closed := t.closed
		if other != nil {
			t.attend(other)
		} else if own != nil && !changed && !closed {
			own.joinable = collapse
			t.add(own)
			t.attend(own)
			t.mu.Unlock()
			return x.lead(w, own, m)
		}
		t.mu.Unlock()

		if other == nil && !changed && !closed {
			own = x.newFill(m.stale) // which is too slow to do under the mutex
			continue
		}
		if own != nil {
			own.discard()
		}
		switch x.waits++; {
		case other != nil:
			return x.follow(w, other, m)
		case closed:
			return store.ErrUnavailable
		}
		return errAgain
	}
}

// refresh validates a stale response in the background, unless that is under way.
func (x *exchange) refresh(m miss) {
	c, t := x.cache, &x.cache.fills
	if x.wish.NoStore || x.wish.OnlyIfCached {
		return
	}
	f := x.newFill(m.stale)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.unattended >= maxUnattended || t.find(x, time.Now()) != nil || c.store.Changed(x.terms.Key, x.partition, x.r.Header, m.seen) {
		f.discard()
		return
	}
	f.background, f.joinable = true, true
	close(f.leaderGone)
	t.add(f)
	t.leaveUnattended(f)
	go f.run()
}

func (x *exchange) mayUse(head *object.Head, now time.Time) bool {
	use := x.use(head, now)
	return use == rfc.Serve || use == rfc.ServeAndRefresh
}

func (x *exchange) lead(w *splice.Writer, f *fill, m miss) error {
	c, ctx := x.cache, x.r.Context()
	defer c.fills.leave(f)
	defer close(f.leaderGone)
	c.counters.misses.Add(1)
	go f.run()
	for waiting := true; waiting || len(f.interim) > 0; {
		select {
		case hint := <-f.interim:
			splice.Interim(w, hint.status, hint.header)
		case <-f.decided:
			waiting = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	r := reply{head: f.head, now: time.Now(), status: "; fwd=" + m.reason, firstHand: f.firstHand}
	if x.mayCover(f, m) {
		return x.cover(w, f, m)
	}
	switch f.outcome {
	case confirmed:
		c.counters.revalidated.Add(1)
		r.status += "; fwd-status=304"
		return x.sendStored(w, f.stale, r)
	case spooling:
		if f.shareable {
			r.status += "; stored"
		}
		return x.sendSpooled(w, f, r, true)
	case unstorable:
		return x.sendUnstorable(w, f, m)
	case crashed:
		<-f.ended
		panic(f.panicValue)
	}
	if x.waits++; x.waits > maxWaits {
		return store.ErrUnavailable
	}
	return errAgain
}

func (x *exchange) follow(w *splice.Writer, f *fill, m miss) error {
	c, ctx := x.cache, x.r.Context()
	defer c.fills.leave(f)
	patience := time.NewTimer(c.opts.CollapseTimeout)
	defer patience.Stop()
	select {
	case <-f.decided:
	case <-patience.C:
		x.waits = maxWaits
		return errAgain
	case <-ctx.Done():
		return ctx.Err()
	}
	now := time.Now()
	switch {
	case x.mayCover(f, m):
		return x.cover(w, f, m)
	case f.outcome == unstorable, f.outcome == crashed:
		x.waits = maxWaits // all go at once, and not one after another
		return errAgain
	case !f.shareable:
		return errAgain
	case !f.head.Answers(x.partition, x.r.Header):
		x.vary = f.head.Vary
		return errAgain
	case !x.mayShare(f.head, now):
		x.waits = maxWaits
		return errAgain
	}
	c.counters.collapsed.Add(1)
	r := reply{head: f.head, now: now, status: "; fwd=" + m.reason + "; collapsed"}
	if f.outcome == confirmed {
		return x.sendStored(w, f.stale, r)
	}
	return x.sendSpooled(w, f, r, false)
}

// mayShare reports whether a response that has arrived while the request waited can answer it.
// That is as recent as the request can ask for, so its own directives no longer count.
func (x *exchange) mayShare(head *object.Head, now time.Time) bool {
	use := head.Use(now, &rfc.Directives{})
	return head.Admits(x.r.Header) && (use == rfc.Serve || use == rfc.ServeAndRefresh)
}

// mayCover reports whether the fill has failed, and the stale response may stand in.
func (x *exchange) mayCover(f *fill, m miss) bool {
	failed := f.outcome == crashed || f.outcome == unstorable && rfc.IsError(f.status)
	return failed && m.stale != nil && m.stale.Head.CoversError(time.Now(), &x.wish)
}

func (x *exchange) cover(w http.ResponseWriter, f *fill, m miss) error {
	x.cache.counters.staleOnError.Add(1)
	status := "; fwd=" + m.reason
	if f.outcome != crashed {
		status += "; fwd-status=" + itoa(int64(f.status))
	}
	return x.sendStored(w, m.stale, reply{head: m.stale.Head, now: time.Now(), status: status + "; detail=stale-if-error"})
}

func (x *exchange) wantsRange(status int) bool {
	return status == http.StatusOK && x.r.Method == http.MethodGet && len(x.r.Header["Range"]) > 0
}

// sendSpooled sends a body as it arrives.
func (x *exchange) sendSpooled(w *splice.Writer, f *fill, r reply, leads bool) error {
	ctx := x.r.Context()
	available, size := f.spool.Progress()
	if size < 0 && x.wantsRange(f.status) {
		brief, cancel := context.WithTimeout(ctx, sizeWait)
		defer cancel()
		if !f.spool.AwaitEnd(brief) {
			return store.ErrUnavailable
		}
		available, size = f.spool.Progress()
	}
	select {
	case <-f.ended:
		if f.trailers != nil { // a length would leave no place for them
			size = -1
		}
	default:
	}
	p := x.partOf(r.head, size)
	if p.offset > available+maxRangeLead {
		return store.ErrUnavailable
	}
	if x.sendHead(w, r, p); !x.wantsBody(p) {
		return nil
	}
	patience := x.cache.opts.CollapseTimeout
	if leads {
		patience = 0 // the fetch is its own
	}
	if p.status != f.status {
		return f.spool.Copy(ctx, w, p.offset, p.length, patience, w.FlushError)
	}
	err := f.spool.Copy(ctx, w, 0, -1, patience, w.FlushError)
	switch {
	case err == nil:
		splice.Merge(w.Header(), f.trailers)
	case leads && errors.Is(err, store.ErrUnavailable) && f.overflowed.Load() && w.Length() == f.spool.Size():
		x.takeOver(w, f)
		return nil
	}
	return err
}
