package control

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/certs"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/limiting"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/overload"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/server"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

const (
	// StatusPath is the route of the status, on the control socket and on the admin listener.
	StatusPath = "/v1/status"
	// StatusVersion rises only if a key of Status goes or changes its meaning.
	StatusVersion = 1
)

// Status is a running node at one moment. The status command and the metrics both show it.
type Status struct {
	Version           int              `json:"version"`
	PID               int              `json:"pid"`
	Generation        uint16           `json:"generation"`
	Started           time.Time        `json:"started"`
	Stopping          bool             `json:"stopping"`
	Listeners         Listeners        `json:"listeners"`
	Connections       server.Stats     `json:"connections"`
	OriginConnections origin.PoolStats `json:"origin_connections"`
	AccessLogDropped  uint64           `json:"access_log_dropped"`
	Sites             []site.Stats     `json:"sites"`
	Cache             caching.Stats    `json:"cache"`
	Configuration     plane.Stats      `json:"configuration"`
	TLS               certs.Stats      `json:"tls"`
	// RateLimits is nil until a site has one. ReverseDNS and Overload are nil when off.
	RateLimits *limiting.Stats     `json:"ratelimits,omitempty"`
	ReverseDNS *bots.VerifierStats `json:"reverse_dns,omitempty"`
	Overload   *overload.Stats     `json:"overload,omitempty"`
	// Workers is nil until a site has one.
	Workers *edgecode.Stats `json:"workers,omitempty"`
	// DNS is nil when off.
	DNS *authdns.Stats `json:"dns,omitempty"`
	// Cluster is nil if the node is alone.
	Cluster *cluster.Stats `json:"cluster,omitempty"`
	// Balancing is nil when off.
	Balancing *balancing.Stats `json:"balancing,omitempty"`
	// Packets is nil if the node filters no interface.
	Packets *packetpath.Stats `json:"packets,omitempty"`
}

// Listeners holds the bound addresses. One that is off is empty.
type Listeners struct {
	HTTP  string `json:"http,omitempty"`
	HTTPS string `json:"https,omitempty"`
	DNS   string `json:"dns,omitempty"`
	Admin string `json:"admin,omitempty"`
}

// StatusHandler answers with the status as JSON.
func StatusHandler(status func() Status) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(status()) // fails only if the caller has left
	})
}
