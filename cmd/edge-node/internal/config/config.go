// Package config describes a node and its sites, and reads that description from a file.
// A file is untrusted: its size and nesting are capped, and every fault is reported with its place.
package config

import (
	"cmp"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/geo"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/upstream"
	"github.com/foreshore-go/foreshore/rollout"
)

// AnyHost in a site's hosts claims whatever no other site does.
const AnyHost = "*"

// The values of Node.AccessLog that are not paths.
const (
	LogToStdout = "stdout"
	LogOff      = "off"
)

// Config is all that a node is started from. A zero field means its default; see WithDefaults.
type Config struct {
	Node  Node
	Sites []Site
	Zones []authdns.Zone
	// Bundle is nil unless it was read from a file.
	Bundle *Bundle
	// Path is the absolute path of the file that a node starts from, if any.
	Path string
	// SitesFault says why only that file's node section could be read.
	SitesFault error
}

// Node holds the settings of one server.
type Node struct {
	// HTTP, HTTPS, DNS and Admin are addresses to listen on. An empty one is off.
	HTTP, HTTPS, DNS, Admin string
	// PublicHTTPSPort is the port that Alt-Svc and redirects name. Zero means the listener's.
	PublicHTTPSPort   int
	AdminTokenFile    string
	DataDir           string
	AccessLog         string
	TrustedProxies    []netip.Prefix
	ProxyProtocolFrom []netip.Prefix
	Limits            Limits
	Timeouts          ClientTimeouts
	// Interface is where packets are filtered. If it is empty, they are not.
	Interface string
	Packets   Packets
	// Databases tell firewall rules about a client's country and network.
	Databases []geo.Database
	// ReverseDNS verifies crawlers.
	ReverseDNS ReverseDNS
	Overload   Overload
	// Name is unique among all the nodes of a cluster.
	Name, DataCentre string
	// Region chooses the pool of origins that a site prefers here.
	Region string
	// RegionalTier, unless empty, is the data centre that misses go to before the upper tier.
	RegionalTier string
	Cluster      Cluster
	Cache        Storage
	Workers      Sandbox
	// Secrets seal the store of a node alone. In a cluster they only open what they sealed before.
	Secrets []Secret
	// Root names the node that holds the sites' versions. If it is empty, this node is its own.
	Root string
	// Stage is how a rollout's plan can choose this node.
	Stage string
	// Probation is how long a new version is watched here.
	Probation time.Duration
	// PrometheusGate is off if it has no URL. Only the root uses it.
	PrometheusGate rollout.PrometheusOptions
}

// Limits caps what clients can hold.
type Limits struct {
	Connections int
	// ConnectionsPerClient is negative for no cap.
	ConnectionsPerClient int
	HeaderSize           int64
	// QUICRetryRate is how many handshakes a second may start before addresses must be proved.
	QUICRetryRate int
	// DNSResponseRate is authdns.Options.Rate.
	DNSResponseRate int
	// InspectedBodies is the bytes of large bodies that all firewalls may hold at once.
	InspectedBodies int64
	// RateLimitMemory is the bytes in which all rate limits count. Zero is the block's default.
	RateLimitMemory int64
}

// ClientTimeouts says how long the node waits for clients.
type ClientTimeouts struct {
	Header, Body, Send, Idle, Shutdown time.Duration
}

// Site is a set of hosts served from the same origins.
type Site struct {
	Name string
	// Hosts are in lower-case ASCII: names, addresses, "*.name" or AnyHost.
	Hosts           []string
	Origins         []Origin
	Certificates    []Certificate
	ACME            ACME
	RedirectToHTTPS bool
	MaxBodySize     int64
	Timeouts        OriginTimeouts
	// WAF is nil if the site has no firewall.
	WAF     *WAF
	Cache   Cache
	OnPanic OnPanic
	Floods  HTTPFloods
	// Bots is nil if requests are assessed only when a rule asks.
	Bots       *Bots
	RateLimits []RateLimit
	// Worker is nil if the site has no script.
	Worker *Worker
	// Pools is nil if the site has a plain list of origins.
	Pools       []upstream.Pool
	Balance     upstream.Policy
	HealthCheck upstream.Check
}

// OnPanic says which blocks a request goes on without, if they panic.
type OnPanic struct {
	PassWAF, FailCache bool
}

// OriginTimeouts says how long a site waits for its origin.
type OriginTimeouts struct {
	Connect, Response, Stream time.Duration
}

// ForOrigin returns a configuration that serves every host from one origin.
func ForOrigin(rawURL string) (Config, error) {
	origin, err := parseOriginURL(rawURL)
	if err != nil {
		return Config{}, err
	}
	return Config{Sites: []Site{{Name: "default", Hosts: []string{AnyHost}, Origins: []Origin{{URL: origin}}}}}, nil
}

// WithDefaults returns a copy with the zero fields filled in.
func (c Config) WithDefaults() Config {
	n := &c.Node
	if n.HTTP == "" && n.HTTPS == "" {
		n.HTTP, n.HTTPS = "127.0.0.1:8080", "127.0.0.1:8443"
	}
	hostName, _ := os.Hostname() // there is a fallback
	fill(&n.Name, cmp.Or(hostName, "node"))
	fill(&n.DataCentre, "default")
	fill(&n.Region, n.DataCentre)
	fill(&n.Cluster.Weight, 1)
	fill(&n.Stage, DefaultStage)
	fill(&n.Probation, 30*time.Second)
	fill(&n.AccessLog, LogToStdout)
	fill(&n.Limits.Connections, 10_000)
	fill(&n.Limits.ConnectionsPerClient, max(n.Limits.Connections/4, 1000))
	fill(&n.Limits.HeaderSize, 64<<10)
	fill(&n.Limits.QUICRetryRate, 100)
	fill(&n.Limits.InspectedBodies, 256<<20)
	fill(&n.Timeouts.Header, 10*time.Second)
	fill(&n.Timeouts.Body, time.Minute)
	fill(&n.Timeouts.Send, time.Minute)
	fill(&n.Timeouts.Idle, 75*time.Second)
	fill(&n.Timeouts.Shutdown, 20*time.Second)

	c.Sites = slices.Clone(c.Sites)
	for i := range c.Sites {
		c.Sites[i] = c.Sites[i].WithDefaults()
	}
	return c
}

// WithDefaults returns a copy with the zero fields filled in.
func (s Site) WithDefaults() Site {
	fill(&s.MaxBodySize, 1<<30)
	fill(&s.Timeouts.Connect, 5*time.Second)
	fill(&s.Timeouts.Response, time.Minute)
	fill(&s.Timeouts.Stream, time.Hour)
	s.Origins = slices.Clone(s.Origins)
	for i := range s.Origins {
		fill(&s.Origins[i].MaxConnections, 10_000)
	}
	return s
}

func fill[T comparable](field *T, fallback T) {
	*field = cmp.Or(*field, fallback)
}
