package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"time"

	corazahttp "github.com/corazawaf/coraza/v3/http"

	"github.com/foreshore-go/foreshore/bench/internal/peer"
	"github.com/foreshore-go/foreshore/bench/internal/traffic"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/crs"
)

// The contenders. Each runs in a process of its own, since Coraza remembers compiled patterns in globals, and so
// that none pays for another's heap.
const (
	foreshore     = "waf"
	corazaDefault = "coraza"
	corazaFastest = "coraza-fastest"
)

var kinds = []struct {
	name   string
	target float64
	make   func(traffic.Visitor) *traffic.Exchange
}{
	{"A browser's GET", 20, traffic.Visitor.Get},
	{"A 1 KB form", 50, func(v traffic.Visitor) *traffic.Exchange { return v.Form(1 << 10) }},
	{"8 KB of JSON", 50, func(v traffic.Visitor) *traffic.Exchange { return v.JSON(8 << 10) }},
}

// turn is how long a contender works before the next one does. The machine's speed drifts, and short turns
// spread that evenly.
const turn = 200 * time.Millisecond

// sites is the task of adding 1,000 firewalls. Any other task is the index of a kind.
const sites = -1

// figures answer one task. Times are of the processor, with the garbage collector's.
type figures struct {
	Seconds, Requests, Allocations, Refused float64
	HeapGrowth                              float64
}

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// runChild loads the rules, reports the time that took, and then answers each task on its input.
func runChild(contender string) error {
	origin := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	began := processTime()
	handler, ruleset, err := load(contender, origin)
	f := figures{Seconds: (processTime() - began).Seconds()}
	visitors := []traffic.Visitor{traffic.NewVisitor(0), traffic.NewVisitor(1), traffic.NewVisitor(2)}
	for task := 0; err == nil; {
		if err := json.NewEncoder(os.Stdout).Encode(f); err != nil {
			return err
		}
		if _, err := fmt.Scanln(&task); err != nil {
			return nil // the parent is done
		}
		if task == sites {
			f.HeapGrowth, err = addSites(ruleset, origin)
		} else {
			f, err = serve(handler, func() *traffic.Exchange { return kinds[task].make(visitors[task]) })
		}
	}
	return err
}

// load sets each up to block, and to leave responses alone.
func load(contender string, origin http.Handler) (http.Handler, *waf.Ruleset, error) {
	if contender == foreshore {
		ruleset, err := crs.Ruleset(crs.Options{Paranoia: 1})
		if err != nil {
			return nil, nil, err
		}
		firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{ruleset}})
		if err != nil {
			return nil, nil, err
		}
		return firewall.Handler(origin), ruleset, nil
	}
	directives := "SecRuleEngine On\nSecResponseBodyAccess Off\n"
	if contender == corazaFastest {
		directives += "SecRxPreFilter On\n"
	}
	firewall, err := peer.New(1, directives)
	if err != nil {
		return nil, nil, err
	}
	return corazahttp.WrapHandler(firewall, origin), nil, nil
}

// sink is a ResponseWriter that allocates nothing.
type sink struct {
	header  http.Header
	refused int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }
func (s *sink) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		s.refused++
	}
}

// serve sends requests that the handler has never seen, for one turn.
func serve(handler http.Handler, next func() *traffic.Exchange) (f figures, err error) {
	var before, after runtime.MemStats
	w := &sink{header: http.Header{}}
	for size := 2; f.Seconds < turn.Seconds(); size = min(2*size, 256) {
		batch := make([]*http.Request, size)
		for i := range batch {
			if batch[i], err = next().Request(); err != nil {
				return f, err
			}
		}
		runtime.ReadMemStats(&before)
		began := processTime()
		for _, r := range batch {
			handler.ServeHTTP(w, r)
		}
		f.Seconds += (processTime() - began).Seconds()
		runtime.ReadMemStats(&after)
		f.Requests, f.Allocations = f.Requests+float64(size), f.Allocations+float64(after.Mallocs-before.Mallocs)
	}
	f.Refused = float64(w.refused)
	return f, nil
}

func addSites(ruleset *waf.Ruleset, origin http.Handler) (float64, error) {
	visitor, sites, before := traffic.NewVisitor(9), make([]http.Handler, 1000), alloctest.Heap()
	for i := range sites {
		firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{ruleset}})
		r, requestErr := visitor.Get().Request()
		if err := errors.Join(err, requestErr); err != nil {
			return 0, fmt.Errorf("site %d: %w", i, err)
		}
		sites[i] = firewall.Handler(origin)
		sites[i].ServeHTTP(&sink{header: http.Header{}}, r)
	}
	defer runtime.KeepAlive(sites)
	return float64(alloctest.Heap() - before), nil
}
