package demo

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/internal/webtraffic"
)

// busyTime ends the traffic of a demo that has been forgotten.
const busyTime = 30 * time.Minute

const openVisitorRate, requestFloodRate, calmPacketRate, packetFloodRate = 120, 700, 2000, 12_000

// keepBusy gives the dashboard something to show. It returns after busyTime, or when ctx ends.
func (e *openEdge) keepBusy(ctx context.Context, say func(string, ...any)) {
	ctx, cancel := context.WithTimeout(ctx, busyTime)
	defer cancel()
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	defer transport.CloseIdleConnections()
	at, began := e.front().Listeners(), time.Now()
	send := func(source webtraffic.Source, rate int, duration time.Duration) error {
		webtraffic.Load{Client: &http.Client{Transport: transport}, URL: "http://" + at.HTTP, Host: shopHost, Source: source, Rate: rate, For: duration}.Run(ctx)
		return nil
	}
	// tide goes round once in a few minutes.
	tide := func() float64 { return 1 + 0.25*math.Sin(time.Since(began).Seconds()/25) }

	var all sync.WaitGroup
	defer all.Wait()
	var saying sync.Mutex
	repeat := func(what string, first, rest time.Duration, act func() error) {
		all.Go(func() {
			for wait := first; ; wait = rest {
				select {
				case <-ctx.Done():
					return
				case <-time.After(wait):
				}
				if err := act(); err != nil && ctx.Err() == nil {
					saying.Lock()
					defer saying.Unlock()
					say("No more %s: %v", what, err)
					return
				}
			}
		})
	}
	visitors, flood, sale := withOddVisitors(webtraffic.Visitors(1)), webtraffic.Flood{Query: webtraffic.RandomQuery}.Source(2), 1
	repeat("visitors", 0, 0, func() error { return send(visitors, int(openVisitorRate*tide()), time.Second) })
	repeat("request floods", 25*time.Second, 45*time.Second, func() error { return send(flood, requestFloodRate, 12*time.Second) })
	repeat("queries", 0, 0, func() error { return lookUp(ctx, at.DNS, time.Duration(float64(50*time.Millisecond)/tide())) })
	repeat("changes", 5*time.Second, 15*time.Second, func() error {
		sale++
		return e.endSale(ctx, sale)
	})
	if e.network == nil {
		return
	}
	sendPackets := func(source traffic.Source, rate int, duration time.Duration) error {
		_, err := e.network.Flood(ctx, rate, duration, source.Frames(rand.Uint64()))
		return err
	}
	repeat("packets", 0, 0, func() error { return sendPackets(traffic.Everyone(), calmPacketRate, busyTime) })
	repeat("packet floods", 12*time.Second, 50*time.Second, func() error {
		return sendPackets(traffic.FixedLengthFlood(floodLength), packetFloodRate, 20*time.Second)
	})
}

// withOddVisitors makes about one request in sixty a crawler's or an attacker's.
func withOddVisitors(ordinary webtraffic.Source) webtraffic.Source {
	const crawlerNetwork, elsewhere = "192.0.2.7", "203.0.113.9"
	crawls := []oddVisit{
		{crawlerNetwork, "Tidebot/1.0", ""}, {crawlerNetwork, "Tidebot/1.0", ""}, {"198.51.100.20", "GPTBot/1.2", ""},
		{"198.51.100.21", "ChatGPT-User/1.0", ""}, {"198.51.100.22", "DuckDuckBot/1.1", ""},
	}
	attacks := []oddVisit{
		{elsewhere, "Tidebot/1.0", ""},
		{"203.0.113.24", "", "/search?q=" + url.QueryEscape("' or 1=1 --")},
		{"203.0.113.57", "", "/search?q=" + url.QueryEscape("<script>alert(1)</script>")},
		{"203.0.113.80", "curl/8.5.0", "/x/../%61dmin"},
		{"203.0.113.80", "curl/8.5.0", "/.git/config"},
		{"203.0.113.112", "", "/login?password=crab"},
	}
	made := 0
	return func() webtraffic.Request {
		r := ordinary()
		if made++; made%240 == 1 {
			attacks[made/240%len(attacks)].alter(&r)
		} else if rand.IntN(80) == 0 {
			crawls[rand.IntN(len(crawls))].alter(&r)
		}
		return r
	}
}

// oddVisit leaves an ordinary request's agent or target where it has none.
type oddVisit struct{ client, agent, target string }

func (v oddVisit) alter(r *webtraffic.Request) {
	r.Client, r.Method = netip.MustParseAddr(v.client), http.MethodGet
	if v.agent != "" {
		r.Header = http.Header{"User-Agent": {v.agent}}
	}
	if v.target != "" {
		r.Target = v.target
	}
}

// lookUp asks one question, and then rests.
func lookUp(ctx context.Context, server string, rest time.Duration) error {
	name, types := shopHost+".", []uint16{dns.TypeA, dns.TypeA, dns.TypeA, dns.TypeAAAA, dns.TypeAAAA, dns.TypeHTTPS}
	if rand.IntN(20) == 0 {
		name = "mail." + name
	}
	_, _ = dns.ExchangeContext(ctx, new(dns.Msg).SetQuestion(name, types[rand.IntN(len(types))]), server) // a busy machine may lose one
	time.Sleep(rest)
	return nil
}
