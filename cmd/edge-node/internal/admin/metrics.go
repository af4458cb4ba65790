package admin

import (
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

func metricsHandler(status func() control.Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		statusCollector(status),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// statusCollector turns a status into metrics at each scrape, so requests never touch Prometheus.
type statusCollector func() control.Status

// Describe sends nothing, which lets the set of metrics differ between scrapes.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(metrics chan<- prometheus.Metric) {
	status, out := c(), emitter(metrics)

	clients := status.Connections
	out.gauge("connections_open", "Clients' open TCP and QUIC connections.")(float64(clients.Open))
	out.counter("connections_accepted_total", "Clients' connections that were accepted.")(clients.Accepted)
	out.counter("connections_refused_total", "New connections closed at the cap.")(clients.Refused)
	out.counter("connections_evicted_total", "Idle connections closed at the cap.")(clients.Evicted)
	out.counter("quic_retries_total", "QUIC clients asked to prove their address.")(clients.QUICRetries)
	out.counter("rapid_resets_total", "Connections closed for cancelling streams in bulk.")(clients.RapidResets)

	origins := status.OriginConnections
	out.gauge("origin_connections_idle", "Connections to origins that wait for reuse.")(float64(origins.Idle))
	out.counter("origin_connections_opened_total", "Connections made to origins.")(origins.Opened)
	out.counter("origin_connections_reused_total", "Requests sent on a connection from the pool.")(origins.Reused)

	out.counter("access_log_dropped_total", "Lines lost to a stalled or failing access log.")(status.AccessLogDropped)
	out.configuration(status.Configuration)
	out.sites(status.Sites)
	out.origins(status.Sites)
	out.certificates(status.TLS)
	out.firewalls(status.Sites)
	out.httpFloods(status.Overload, status.Sites)
	out.bots(status.ReverseDNS, status.Sites)
	out.rateLimits(status.RateLimits, status.Sites)
	out.workers(status.Workers, status.Sites)
	out.dns(status.DNS)
	out.cache(status.Cache, status.Sites)
	if status.Cluster != nil {
		out.gauge("cluster_members", "The nodes that are alive, this one included.")(float64(len(status.Cluster.Members)))
	}
	out.balancing(status.Balancing)
	if status.Packets != nil {
		out.packets(status.Packets)
	}
}

func (out emitter) configuration(c plane.Stats) {
	out.gauge("config_info", "The version that is served, and the root's stable one.", "version", "stable")(1, c.Version, c.Stable)
	out.counter("config_applied_total", "Versions that were swapped in.")(c.Applied)
	out.counter("config_rejected_total", "Versions that this node refused.")(c.Rejected)
	out.counter("config_reverted_total", "Versions that this node went back from by itself.")(c.Reverted)
	out.gauge("config_file_ignored", "1 if the node started although its file's sites did not read.")(float64(min(len(c.FileFault), 1)))
	out.gauge("switches", "Switches that are set, for this node or for all.")(float64(len(c.Switches) + len(c.LocalSwitches)))
	staleness := c.StalenessSeconds
	if staleness < 0 {
		staleness = math.Inf(1)
	}
	out.gauge("store_staleness_seconds", "Time since the store last knew that it had all that the root had.")(staleness)
}

func (out emitter) packets(p *packetpath.Stats) {
	out.gauge("xdp_info", "The interface that is filtered, and the XDP mode.", "interface", "mode")(1, p.Interface, p.Mode)
	if p.Error != "" {
		return // a counter that fell to zero would read as a restart
	}
	out.counter("packets_total", "Frames that the XDP chain has seen.")(p.Packets)
	out.counter("packets_dropped_total", "Packets that any rule has dropped.")(p.Dropped)
	out.counter("packet_samples_total", "Packets sampled for the flood detector.")(p.Samples)
	out.counter("packet_samples_lost_total", "Samples that found the buffer full.")(p.LostSamples)
	out.gauge("packets_normal_rate", "The packets a second that the detector has learnt as normal.")(p.NormalRate)
	out.gauge("flood_rules", "Rules against packet floods that are in force.")(float64(len(p.Floods)))
	out.counter("flood_rules_total", "Rules against packet floods that have been installed.")(p.FloodsFound)
	matched := out.counter("packet_rule_matched_total", "Packets that a configured rule matched.", "rule")
	dropped := out.counter("packet_rule_dropped_total", "Packets that a configured rule dropped.", "rule")
	for _, rule := range p.Rules {
		matched(rule.Matched, rule.ID)
		dropped(rule.Dropped, rule.ID)
	}
}

func (out emitter) sites(sites []site.Stats) {
	requests := out.counter("http_requests_total", "Finished requests, by class of status.", "site", "protocol", "class")
	failures := out.counter("http_failures_total", "Requests that the node refused or could not complete.", "site", "cause")
	bytes := out.counter("http_response_bytes_total", "Bytes of response bodies.", "site")
	panics := out.counter("panics_total", "Panics that were contained to a request.", "site", "block")
	active := out.gauge("http_requests_active", "Requests and WebSockets in progress.", "site")
	durations := describe("http_request_duration_seconds", "Time from a request's header to the end of its response.", "site")
	for _, s := range sites {
		for protocol, classes := range s.Responses {
			for class, n := range classes {
				requests(n, s.Name, protocol, class)
			}
		}
		for cause, n := range s.Failures {
			failures(n, s.Name, string(cause))
		}
		for block, n := range s.Panics {
			panics(n, s.Name, block)
		}
		bytes(s.ResponseBytes, s.Name)
		active(float64(s.Active), s.Name)
		out <- prometheus.MustNewConstHistogram(durations, s.Durations.Count, s.Durations.Seconds, s.Durations.AtMost, s.Name)
	}
}

func (out emitter) firewalls(sites []site.Stats) {
	requests := out.counter("waf_requests_total", "Requests that the firewall has inspected.", "site")
	blocked := out.counter("waf_blocked_total", "Requests and responses that the firewall has blocked.", "site")
	work := out.counter("waf_work_total", "Units of work that inspection has spent.", "site")
	unlogged := out.counter("waf_events_unlogged_total", "Events that came too fast for the log.", "site")
	matches := out.counter("waf_rule_matches_total", "Events of a rule or a limit.", "site", "rule")
	ruleWork := out.counter("waf_rule_work_total", "Units of work that a rule has spent by itself.", "site", "rule")
	for _, s := range sites {
		if f := s.Firewall; f != nil {
			requests(f.Requests, s.Name)
			blocked(f.Blocked, s.Name)
			work(f.Work, s.Name)
			unlogged(f.Unlogged, s.Name)
			for _, rule := range f.Rules {
				matches(rule.Matches, s.Name, rule.ID)
				ruleWork(rule.Work, s.Name, rule.ID)
			}
		}
	}
}

func (out emitter) cache(c caching.Stats, sites []site.Stats) {
	requests := out.counter("cache_requests_total", "Clients' requests, by what the cache did.", "site", "outcome")
	for _, s := range sites {
		for outcome, n := range s.Cache {
			requests(n, s.Name, outcome)
		}
	}
	out.gauge("cache_objects", "Stored responses.")(float64(c.Objects))
	out.gauge("cache_memory_bytes", "The memory that they and the index take.")(float64(c.MemoryBytes))
	out.gauge("cache_disk_bytes", "The disk space that they take.")(float64(c.DiskBytes))
	out.counter("cache_evictions_total", "Responses dropped to make room.")(c.Evictions)
	out.counter("cache_corrupt_total", "Files that failed a checksum.")(c.Corruptions)
	out.counter("cache_disk_errors_total", "Other failures of the disk.")(c.DiskErrors)
	out.counter("cache_peer_requests_total", "Requests to other nodes' caches.")(c.PeerRequests)
	out.counter("cache_peer_failures_total", "Those that failed.")(c.PeerFailures)
	out.counter("cache_reserve_hits_total", "Bodies that came from the reserve.")(c.ReserveHits)
	out.counter("cache_reserve_errors_total", "Calls of the reserve that failed.")(c.ReserveErrors)
	tier := out.gauge("cache_tier_info", "A site's upper tier and its fallback.", "site", "upper", "fallback")
	for _, r := range c.Tiers {
		tier(1, r.Site, r.Upper, r.Fallback)
	}
}

type emitter chan<- prometheus.Metric

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("foreshore_"+name, help, labels, nil)
}

func (out emitter) counter(name, help string, labels ...string) func(uint64, ...string) {
	desc := describe(name, help, labels...)
	return func(n uint64, values ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), values...)
	}
}

func (out emitter) gauge(name, help string, labels ...string) func(float64, ...string) {
	desc := describe(name, help, labels...)
	return func(value float64, values ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, values...)
	}
}
