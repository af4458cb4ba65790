// Package dashboard shows a node in a browser. The page is plain files with no build step, and holds
// no data: its script asks for that once a second, with the admin token.
package dashboard

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/rollout"
)

// Path is the page's route. What lies under it is private to the page, and may change in any release.
const Path = "/dashboard/"

// Link opens the dashboard of an admin listener. The token is in the fragment, which browsers never send.
func Link(address, token string) string {
	return "http://" + address + Path + "#token=" + url.PathEscape(token)
}

// Source is the node. Read is called every second, and the other functions only while somebody is looking.
type Source struct {
	Name, DataCentre string
	Read             func() Reading
	Status           func() control.Status
	Events           func() []site.FirewallEvent
	// Shares is called only if the status has a balancer.
	Shares   func() []balancing.Share
	Rollouts func(context.Context) (rollout.Status, []rollout.Entry, error)
}

// Dashboard keeps a short history of a node, and serves the page. It is safe for concurrent use.
type Dashboard struct {
	source   Source
	hosts    ownHosts
	history  history
	floods   floodLog
	rollouts rolloutWatch

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu          sync.Mutex // makes viewers share one overview
	overview    *overview
	overviewEnd time.Time
}

// New takes the address that the listener was configured with, whose host the page may be opened by.
func New(source Source, address string) *Dashboard {
	d := &Dashboard{source: source, hosts: newOwnHosts(source.Name, address), rollouts: rolloutWatch{wanted: make(chan struct{}, 1)}}
	d.life, d.stop = context.WithCancel(context.Background())
	return d
}

// Start begins the history, and returns.
func (d *Dashboard) Start() {
	d.running.Go(func() { d.history.record(d.life, d.source.Read, &d.floods) })
	d.running.Go(func() { d.rollouts.follow(d.life, d.source.Rollouts) })
}

// Close ends what Start began.
func (d *Dashboard) Close() {
	d.stop()
	d.running.Wait()
}

// Handler serves the page, with guard before its data, and leaves other routes to next.
func (d *Dashboard) Handler(guard func(http.Handler) http.Handler, next http.Handler) http.Handler {
	own := http.NewServeMux()
	own.Handle("GET /{$}", http.RedirectHandler(Path, http.StatusFound))
	own.Handle("GET "+Path+"data", guard(http.HandlerFunc(d.serveData)))
	own.HandleFunc("GET "+Path+"{$}", serveFile)
	own.HandleFunc("GET "+Path+"{file}", serveFile)

	routes, protected := http.NewServeMux(), d.hosts.protect(own)
	routes.Handle("/{$}", protected)
	routes.Handle(Path, protected)
	routes.Handle("/", next)
	return routes
}

type data struct {
	// Now lets the page do without the viewer's clock. Like the samples' times, it is in Unix milliseconds.
	Now            int64     `json:"now"`
	DurationBounds []float64 `json:"duration_bounds_ms"`
	Samples        []sample  `json:"samples"`
	*overview
	Floods  floodPanel    `json:"floods"`
	Rollout *rolloutPanel `json:"rollout"`
}

func (d *Dashboard) serveData(w http.ResponseWriter, r *http.Request) {
	var after uint64
	if text := r.URL.Query().Get("after"); text != "" {
		var err error
		if after, err = strconv.ParseUint(text, 10, 64); err != nil {
			http.Error(w, "after must be the number of a sample", http.StatusBadRequest)
			return
		}
	}
	answer := data{
		Rollout: d.rollouts.latest(), overview: d.currentOverview(), Floods: d.floods.panel(), Samples: d.history.after(after), Now: time.Now().UnixMilli(),
	}
	for _, bound := range site.DurationBounds() {
		answer.DurationBounds = append(answer.DurationBounds, float64(bound)/float64(time.Millisecond))
	}
	w.Header().Del("Connection")
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // fails only if the caller has left
}

// currentOverview is shared by all viewers, and is made less often where it is slow to make.
func (d *Dashboard) currentOverview() *overview {
	const shortestLife, longestLife, restFactor = 500 * time.Millisecond, 10 * time.Second, 19
	d.mu.Lock()
	defer d.mu.Unlock()
	if began := time.Now(); !began.Before(d.overviewEnd) {
		d.overview = newOverview(&d.source, new(d.source.Status()))
		d.overviewEnd = time.Now().Add(min(max(restFactor*time.Since(began), shortestLife), longestLife))
	}
	return d.overview
}
