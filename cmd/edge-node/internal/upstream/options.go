// Package upstream spreads a site's requests over its origins, watches their health, and tries
// another when one fails.
//
// A request reaches two origins only if it is safe and has no body, or the first declined it.
// Health only orders the origins: when none is healthy they are tried all the same, since the fault
// may lie in the check.
package upstream

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// MaxOrigins is the most that a site may have, in all its pools.
const MaxOrigins = 64

// Off turns off a count whose zero means its default.
const Off = -1

// Method chooses among the origins of a pool.
type Method int

// The methods, all of which heed weights.
const (
	RoundRobin Method = iota
	LeastRequests
	Hash
)

// Policy is what a site says of balancing. A zero field means its default.
type Policy struct {
	Method  Method
	HashKey HashKey
	// Cookie names the one that keeps a visitor at an origin. If it is empty, there is none.
	Cookie string
	// CookieLifetime is zero for the browser's session.
	CookieLifetime time.Duration
	// Retries is how many other origins a request may go to, or Off.
	Retries int
	// RetryBudget is the share of requests that may be sent a second time.
	RetryBudget float64
	// EjectAfter is a number of failures in a row, or Off.
	EjectAfter int
	EjectFor   time.Duration
}

func (p Policy) withDefaults() Policy {
	p.Retries, p.RetryBudget = cmp.Or(p.Retries, 2), cmp.Or(p.RetryBudget, 0.2)
	p.EjectAfter, p.EjectFor = cmp.Or(p.EjectAfter, 5), cmp.Or(p.EjectFor, 10*time.Second)
	return p
}

// Pool is a group of origins that take requests together.
type Pool struct {
	Name string
	// MinHealthy is how many it needs to be preferred to later pools. Zero means one.
	MinHealthy int
	// Regions are those whose nodes put it first.
	Regions []string
}

// Origin is a member of a pool.
type Origin struct {
	origin.Options
	// Weight is one if it is zero.
	Weight int
	// Pool is an index into Options.Pools.
	Pool int
}

// Options configures a Balancer.
type Options struct {
	Policy
	// Origins has from one to MaxOrigins, each with a URL of its own.
	Origins []Origin
	// Pools are in the order of failover. If there are none, all origins are in one.
	Pools []Pool
	// Check is off if it has no path.
	Check Check
	// Site and CookieKeys make the cookie's values. The first key is written, and all are read.
	Site       string
	CookieKeys [][]byte
	// Region is this node's.
	Region      string
	Connections *origin.Pool
	// Previous, unless nil, is the site's earlier version, whose knowledge is shared.
	Previous *Balancer
	Logger   *slog.Logger
}
