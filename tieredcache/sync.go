package tieredcache

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/internal/peerauth"
	"github.com/foreshore-go/foreshore/tieredcache/internal/election"
)

const (
	syncTimeout = 10 * time.Second
	// candidates is how many data centres' first servers are tried as the one that decides.
	candidates = 3
)

func protocol() peerauth.Protocol {
	return peerauth.Protocol{Magic: "FSCT\x01", Path: "/foreshore/tiers", MaxBytes: 16 << 20}
}

func (t *Tiers) syncInterval() time.Duration { return t.opts.Revisit / 60 }

// keepInSync asks often after a change, and then less and less.
func (t *Tiers) keepInSync(ctx context.Context) {
	soon := min(t.syncInterval(), 250*time.Millisecond)
	for pause, failing := soon, false; ctx.Err() == nil; {
		err := t.sync(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			t.opts.Cache.Logger.Warn("no server that chooses the upper tiers answers, so they stay as they are", "error", err)
		}
		failing = err != nil
		if sleep(ctx, pause, t.wakeSync) {
			pause = soon
		} else {
			pause = min(2*pause, t.syncInterval())
		}
	}
}

// sync reports to the server that decides, and takes its plan.
func (t *Tiers) sync(ctx context.Context) (err error) {
	top := t.topology.Load()
	if len(top.names) < 2 || len(t.origins.Load().measured) == 0 {
		return nil
	}
	own := election.Message{Made: t.plan.Load().Made}
	if report := t.report.Load(); report != nil {
		own.DataCentre, own.Report = top.self.DataCentre, *report
	}
	for _, name := range top.names[:min(len(top.names), candidates)] {
		server := top.dataCentres[name][0]
		if server.Name == top.self.Name {
			t.take(own)
			return nil
		}
		if err = t.syncWith(ctx, server.URL, own); err == nil {
			return nil
		}
	}
	return err
}

func (t *Tiers) syncWith(ctx context.Context, url string, own election.Message) error {
	theirs, err := t.send(ctx, url, own)
	if err != nil {
		return err
	}
	t.adopt(theirs.Plan)
	// One that has restarted must go on from the choices that stand.
	if plan := t.plan.Load(); plan.Made.After(theirs.Made) {
		_, err = t.send(ctx, url, election.Message{Made: plan.Made, Plan: plan})
	}
	return err
}

func (t *Tiers) send(ctx context.Context, url string, m election.Message) (election.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	body, key, err := t.endpoint.Send(ctx, url, m.Encode())
	if err != nil {
		return m, err
	}
	defer body.Close()
	signed, err := io.ReadAll(io.LimitReader(body, int64(protocol().MaxBytes)))
	if err != nil {
		return m, err
	}
	data, ok := key.Verify(signed)
	if !ok {
		return m, errors.New("the reply is not signed with this server's secret")
	}
	return election.Decode(data)
}

func (t *Tiers) answerSync(w http.ResponseWriter, r *http.Request) {
	data, key := t.endpoint.Accept(w, r)
	if key == nil {
		return
	}
	theirs, err := election.Decode(data)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	t.take(theirs)
	plan := t.plan.Load()
	answer := election.Message{Made: plan.Made}
	if plan.Made.After(theirs.Made) {
		answer.Plan = plan
	}
	_, _ = w.Write(key.Sign(answer.Encode())) // it will ask again
}

// take acts as the server that decides.
func (t *Tiers) take(m election.Message) {
	t.adopt(m.Plan)
	t.deciding.Lock()
	defer t.deciding.Unlock()
	now, top, addresses, plan := time.Now(), t.topology.Load(), t.origins.Load().measured, t.plan.Load()
	// The sender is about to bring a later plan, if it has one.
	if m.Made.After(plan.Made) {
		return
	}
	if top.dataCentres[m.DataCentre] != nil {
		report := maps.Clone(m.Report)
		maps.DeleteFunc(report, func(address string, _ time.Duration) bool {
			_, known := slices.BinarySearch(addresses, address)
			return !known
		})
		t.board.Post(now, m.DataCentre, report)
	}
	if m.DataCentre == "" || now.Before(t.nextDecision) {
		return
	}
	t.setPlan(t.board.Decide(now, plan, addresses, top.names))
	t.nextDecision = time.Now().Add(50 * time.Since(now)) // so that deciding takes at most 2% of a core
}

func (t *Tiers) adopt(plan *election.Plan) {
	t.deciding.Lock()
	defer t.deciding.Unlock()
	if plan != nil && plan.Made.After(t.plan.Load().Made) {
		t.setPlan(plan)
	}
}

// setPlan needs t.deciding.
func (t *Tiers) setPlan(plan *election.Plan) {
	const maxLogged = 10
	old, logged := t.plan.Swap(plan), 0
	for address, choice := range plan.Choices {
		if old == plan || logged == maxLogged {
			break
		}
		if choice.Upper != old.Choices[address].Upper {
			logged++
			t.opts.Cache.Logger.Info("an origin has a new upper tier", "origin", address, "upper", choice.Upper, "fallback", choice.Fallback, "latency", choice.Latency)
		}
	}
}
