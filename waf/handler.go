package waf

import (
	"cmp"
	"io"
	"net/http"
	"slices"

	"github.com/foreshore-go/foreshore/waf/internal/engine"
)

// Handler answers the requests that the rules block, and passes the others to next.
//
// Unless a rule inspects responses, next gets the ResponseWriter itself. Otherwise the start of a text response
// is held back until it is complete, reaches [Limits.ResponseBytes] or, unless it is HTML or XML, is flushed. Other
// responses, upgrades and trailers pass as they come.
func (f *Firewall) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.serve(w, r, next, f.begin(r)) })
}

func (f *Firewall) begin(r *http.Request) *engine.Tx {
	f.requests.Add(1)
	return f.policy.Load().Begin(r, false)
}

// serve runs the rulesets that have not run yet, and acts on the verdict.
func (f *Firewall) serve(w http.ResponseWriter, r *http.Request, next http.Handler, tx *engine.Tx) {
	tx.InspectRequest()
	if replay := tx.Replay(); replay != nil {
		defer replay.Release()
		withBody := *r // the server goes on using the original
		withBody.Body = replay
		r = &withBody
	}
	if tx.InspectsResponses() && tx.Verdict.Status == 0 && !tx.Allowed {
		f.serveInspected(w, r, next, tx)
	} else if verdict := f.conclude(tx); verdict.Status != 0 {
		refuse(w, verdict)
	} else {
		next.ServeHTTP(w, r)
	}
}

// conclude ends the inspection.
func (f *Firewall) conclude(tx *engine.Tx) engine.Verdict {
	defer tx.Release()
	tx.Finish()
	f.work.Add(tx.Spent)
	if tx.Verdict.Status != 0 {
		f.blocked.Add(1)
	}
	f.report(tx)
	return tx.Verdict
}

func refuse(w http.ResponseWriter, verdict engine.Verdict) {
	header := w.Header()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	for name, values := range verdict.Header {
		header[name] = slices.Clone(values)
	}
	w.WriteHeader(verdict.Status)
	_, _ = io.WriteString(w, cmp.Or(verdict.Body, http.StatusText(verdict.Status)+"\n")) // the client may have gone
}
