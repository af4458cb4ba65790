package workers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/foreshore-go/foreshore/workers/internal/coding"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

const maxRedirects = 20

// A subrequest is a script's fetch, or the next step of one that was redirected.
type subrequest struct {
	method, url string
	header      http.Header
	body        *body // may be nil
}

func (x *exchange) prepareFetch(ctx context.Context, m *wire.Message) (operation, error) {
	header, err := parseFields(m.TextsFrom(3))
	if err != nil {
		return nil, err
	}
	if err := x.spendSubrequest(); err != nil {
		return nil, err
	}
	b, err := x.take(m)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	x.mu.Lock()
	if x.fetches == nil {
		x.fetches = map[int64]context.CancelFunc{}
	}
	x.fetches[m.Call] = cancel
	x.mu.Unlock()
	return func(context.Context) (*wire.Message, error) {
		reply, err := x.fetch(ctx, &subrequest{method: m.Text(0), url: m.Text(1), header: header, body: b}, m.Text(2) == "follow")
		if err != nil {
			cancel()
			if b != nil {
				b.close()
			}
			return nil, fmt.Errorf("fetch failed: %w", err)
		}
		return reply, nil
	}, nil
}

func (x *exchange) spendSubrequest() error {
	err := x.spend(&x.subrequests, x.worker.script.Limits.Subrequests, "subrequests")
	if err == nil {
		x.worker.counters.subrequests.Add(1)
	}
	return err
}

func (x *exchange) abortFetch(call int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if cancel := x.fetches[call]; cancel != nil {
		cancel()
	}
}

func (x *exchange) fetch(ctx context.Context, sub *subrequest, follow bool) (*wire.Message, error) {
	for redirects := int64(0); ; redirects++ {
		res, err := x.roundTrip(ctx, sub)
		if err != nil {
			return nil, err
		}
		if !follow || !isRedirect(res) {
			return x.fetchReply(sub, res, redirects)
		}
		_ = res.Body.Close()
		if redirects == maxRedirects {
			return nil, fmt.Errorf("too many redirects: the limit is %d", maxRedirects)
		}
		if err := errors.Join(sub.redirect(res), x.spendSubrequest()); err != nil {
			return nil, err
		}
	}
}

func isRedirect(res *http.Response) bool {
	switch res.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return res.Header.Get("Location") != ""
	}
	return false
}

// redirect follows the Fetch standard's HTTP-redirect fetch.
func (sub *subrequest) redirect(res *http.Response) error {
	from, err := parseURL(sub.url)
	if err != nil {
		return err
	}
	to, err := from.Parse(res.Header.Get("Location"))
	if err != nil {
		return fmt.Errorf("a redirect's Location is invalid: %w", err)
	}
	to.Fragment, to.RawFragment = "", ""
	sub.url = to.String()
	if to.Scheme != from.Scheme || !strings.EqualFold(to.Host, from.Host) {
		for _, name := range []string{"Authorization", "Cookie", "Proxy-Authorization"} {
			sub.header.Del(name)
		}
	}
	switch status := res.StatusCode; {
	case status == http.StatusSeeOther && sub.method != http.MethodHead, status <= http.StatusFound && sub.method == http.MethodPost:
		if sub.body != nil {
			sub.body.close()
		}
		sub.method, sub.body = http.MethodGet, nil
		for _, name := range []string{"Content-Type", "Content-Encoding", "Content-Language", "Content-Location"} {
			sub.header.Del(name)
		}
	case sub.body == nil:
	case sub.body.inline != nil:
		sub.body = inlineBody(sub.body.inline)
	default:
		return fmt.Errorf("a redirect needs the body again, and only one of up to %d bytes that is not a stream is kept", wire.MaxChunk)
	}
	return nil
}

// parseURL reads what the URL standard allows and net/url does not: a % that starts no escape.
func parseURL(text string) (*url.URL, error) {
	text, _, _ = strings.Cut(text, "#")
	u, err := url.Parse(text)
	if _, stray := errors.AsType[url.EscapeError](err); stray {
		path, query, hasQuery := strings.Cut(text, "?")
		var mended strings.Builder
		for i := range len(path) {
			mended.WriteByte(path[i])
			if _, err := url.PathUnescape(path[i:min(i+3, len(path))]); path[i] == '%' && err != nil {
				mended.WriteString("25")
			}
		}
		if hasQuery {
			mended.WriteString("?" + query)
		}
		u, err = url.Parse(mended.String())
	}
	if err == nil && (u.Scheme != "http" && u.Scheme != "https" || u.Host == "") {
		return nil, fmt.Errorf("only http and https URLs can be fetched, not %.100q", text)
	}
	return u, err
}

func (x *exchange) fetchReply(sub *subrequest, res *http.Response, redirects int64) (*wire.Message, error) {
	_, reason, _ := strings.Cut(res.Status, " ")
	reply := &wire.Message{Number: int64(res.StatusCode), Length: redirects, Texts: appendFields([]string{reason, sub.url}, res.Header)}
	if wire.TextsSize(reply.Texts) > wire.MaxTexts/2 {
		_ = res.Body.Close()
		return nil, fmt.Errorf("the response's headers have more than %d bytes", wire.MaxTexts/2)
	}
	status := res.StatusCode
	if sub.method == http.MethodHead || status == http.StatusNoContent || status == http.StatusResetContent || status == http.StatusNotModified {
		return reply, res.Body.Close()
	}
	b := &body{reader: res.Body, length: res.ContentLength, coding: coding.Of(res.Header), trailer: func() http.Header { return res.Trailer }}
	if status == http.StatusSwitchingProtocols {
		b.tunnel, _ = res.Body.(io.ReadWriteCloser)
	}
	reply.Body = x.hold(b)
	return reply, nil
}
