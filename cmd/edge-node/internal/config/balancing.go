package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
)

const (
	maxEndpoints, maxNeighbours, maxCommunities = 16, 16, 64
	// maxBuckets leaves room for a table for each of the node's traffic sets.
	maxBuckets = forwarding.MaxBuckets / 4
	// maxBalancingSecrets is how many the kernel tries on a packet.
	maxBalancingSecrets = 4
)

// Balancing makes the node a layer-4 balancer among the others of its data centre.
type Balancing struct {
	Self forwarding.Server
	VIPs []netip.Prefix
	// These are zero for the blocks' defaults.
	Buckets, ClientMTU int
	TunnelPort         uint16
	Planner            forwarding.PlannerOptions
	DeadAfter          time.Duration
	// NeverConducts keeps the node out of the election.
	NeverConducts bool
	// Loads is nil if the servers' own reports are used.
	Loads conductor.LoadSource
	Etcd  Etcd
	// BGP is nil if the router finds the servers some other way.
	BGP *anycast.Options
}

// Etcd is where a data centre's tables are kept.
type Etcd struct {
	Endpoints []string
	// Prefix is followed by the data centre's name.
	Prefix string
	// TLS is nil only for endpoints on loopback.
	TLS *tls.Config
}

func (d *decoder) balancing(v value) *Balancing {
	var (
		b          Balancing
		id, weight int
		faults     = len(d.problems)
	)
	d.mapping(v, fields{
		"address":         scalar(d, &b.Self.Addr, parseOwnAddress),
		"id":              scalar(d, &id, countUpTo(int(forwarding.MaxServerID))),
		"weight":          scalar(d, &weight, countUpTo(maxWeight)),
		"vips":            listOf(d, &b.VIPs, 1, maxNetworks, func(v value, vips *netip.Prefix) { scalar(d, vips, parseNetwork)(v) }),
		"buckets":         scalar(d, &b.Buckets, parseBuckets),
		"client_mtu":      scalar(d, &b.ClientMTU, countBetween(576, 9000)),
		"tunnel_port":     scalar(d, &b.TunnelPort, parsePort),
		"conductor":       scalar(d, &b.NeverConducts, parseOpposite),
		"prometheus_load": func(v value) { b.Loads = d.prometheusLoad(v) },
		"etcd":            func(v value) { d.etcd(v, &b.Etcd) },
		"bgp":             func(v value) { b.BGP = d.bgp(v) },
		"timeouts": d.section(fields{
			"evict":      scalar(d, &b.Planner.EvictAfter, durationFrom("1s")),
			"dead":       scalar(d, &b.DeadAfter, parseDuration),
			"force":      scalar(d, &b.Planner.ForceAfter, parseDurationOrOff),
			"syn_cookie": scalar(d, &b.Planner.CookieLife, parseDuration),
		}),
	}, "address", "vips", "etcd")
	if len(d.problems) == faults {
		b.Self.ID, b.Self.Weight = forwarding.ServerID(id), float64(weight)
		if err := b.complete(); err != nil {
			d.fail(v, "%v", err)
		}
	}
	return &b
}

// complete fills in what follows from the rest, and checks the whole.
func (b *Balancing) complete() error {
	self := b.Self.Addr
	raw := self.As16()
	b.Self.ID = cmp.Or(b.Self.ID, forwarding.ServerID(binary.BigEndian.Uint16(raw[14:]))&forwarding.MaxServerID)
	b.Planner.EvictAfter = cmp.Or(b.Planner.EvictAfter, 10*time.Second)
	switch {
	case b.Self.ID == 0:
		return fmt.Errorf("the address %v ends in twelve zero bits, so it gives no ID: set id", self)
	case slices.ContainsFunc(b.VIPs, func(vips netip.Prefix) bool { return vips.Contains(self) }):
		return fmt.Errorf("the address %v is among the vips: give the one that this server alone has", self)
	case b.DeadAfter != 0 && b.DeadAfter < b.Planner.EvictAfter:
		return fmt.Errorf("timeouts.dead is shorter than timeouts.evict, which is %v", b.Planner.EvictAfter)
	case b.BGP == nil:
		return nil
	}
	if b.BGP.Prefixes == nil {
		b.BGP.Prefixes = b.VIPs
	}
	if self.Is4() {
		b.BGP.RouterID = cmp.Or(b.BGP.RouterID, self)
	} else {
		b.BGP.RouterID = cmp.Or(b.BGP.RouterID, netip.AddrFrom4([4]byte{0, 0, byte(b.Self.ID >> 8), byte(b.Self.ID)}))
	}
	if err := b.BGP.Check(); err != nil {
		return fmt.Errorf("bgp: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return nil
}

// checkBalancing returns what balancing lacks in the rest of the node's section.
func (n *Node) checkBalancing() error {
	switch {
	case n.Cluster.Balancing == nil:
		return nil
	case n.Packets.PinPath == "":
		return errors.New("cluster.balancing needs packets.pin_path: without it, a node that crashed would reset other nodes' connections until the router noticed")
	case len(n.Cluster.Secrets) > maxBalancingSecrets:
		return fmt.Errorf("cluster.balancing allows %d secrets in cluster.secret_file: remove the oldest", maxBalancingSecrets)
	}
	return nil
}

func (d *decoder) etcd(v value, e *Etcd) {
	var (
		pair      Certificate
		authority *x509.CertPool
		faults    = len(d.problems)
	)
	d.mapping(v, fields{
		"endpoints": listOf(d, &e.Endpoints, 1, maxEndpoints, func(v value, endpoint *string) { scalar(d, endpoint, parseEndpoint)(v) }),
		"prefix":    scalar(d, &e.Prefix, asIs),
		"ca_file":   scalar(d, &authority, d.etcdAuthority),
		"cert_file": scalar(d, &pair.CertFile, d.path),
		"key_file":  scalar(d, &pair.KeyFile, d.path),
	}, "endpoints")
	e.Prefix = cmp.Or(e.Prefix, "/foreshore/balancing")
	secure := 0
	for _, endpoint := range e.Endpoints {
		if strings.HasPrefix(endpoint, "https") {
			secure++
		}
	}
	switch {
	case len(d.problems) > faults, secure == 0 && authority == nil && pair == Certificate{}:
	case secure < len(e.Endpoints):
		d.fail(v, "an endpoint is http, though others are https or there are certificates: use https for all")
	case authority == nil || pair.CertFile == "" || pair.KeyFile == "":
		d.fail(v, "etcd steers the traffic, so it takes mutual TLS: set ca_file, cert_file and key_file")
	default:
		if _, err := pair.load(d.read); err != nil {
			d.fail(v, "%v", err)
		}
		// It is read for each connection, so that a renewed certificate needs no restart.
		e.TLS = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authority, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			loaded, err := pair.load(readFile)
			return &loaded, err
		}}
	}
}

func (d *decoder) etcdAuthority(text string) (*x509.CertPool, error) {
	data, err := d.readRelative(text)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM([]byte(PlainText(data))) {
		err = fmt.Errorf("%s holds no PEM certificate", text)
	}
	return pool, err
}

func parseEndpoint(text string) (string, error) {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Port() == "" || u.Path != "" || u.User != nil {
		return "", errors.New("an endpoint is a scheme, a host and a port, as in https://10.0.0.2:2379")
	}
	if ip := net.ParseIP(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() {
		return "", fmt.Errorf("%q is not encrypted: use https, or a loopback address", text)
	}
	return u.Scheme + "://" + u.Host, nil
}

func (d *decoder) bgp(v value) *anycast.Options {
	var o anycast.Options
	d.mapping(v, fields{
		"as":            scalar(d, &o.AS, parseAS),
		"router_id":     scalar(d, &o.RouterID, parseOwnAddress),
		"prefixes":      d.networks(&o.Prefixes),
		"next_hop_ipv4": scalar(d, &o.NextHopIPv4, parseOwnAddress),
		"next_hop_ipv6": scalar(d, &o.NextHopIPv6, parseOwnAddress),
		"hold_time":     scalar(d, &o.HoldTime, parseDuration),
		"restart_time":  scalar(d, &o.RestartTime, parseDuration),
		"communities":   listOf(d, &o.Communities, 0, maxCommunities, func(v value, c *anycast.Community) { scalar(d, c, anycast.ParseCommunity)(v) }),
		"neighbours": listOf(d, &o.Neighbours, 1, maxNeighbours, func(v value, n *anycast.Neighbour) {
			d.mapping(v, fields{
				"address":       scalar(d, &n.Address, parseOwnAddress),
				"port":          scalar(d, &n.Port, parsePort),
				"as":            scalar(d, &n.AS, parseAS),
				"password_file": scalar(d, &n.Password, d.passwordFile),
			}, "address", "as")
		}),
	}, "as", "neighbours")
	return &o
}

func (d *decoder) passwordFile(text string) (string, error) {
	data, err := d.readRelative(text)
	password := strings.TrimSpace(PlainText(data))
	if err == nil && (password == "" || strings.ContainsAny(password, "\r\n")) {
		err = fmt.Errorf("%s must hold the password, on one line", text)
	}
	return password, err
}

func (d *decoder) prometheusLoad(v value) conductor.LoadSource {
	var o conductor.PrometheusOptions
	faults := len(d.problems)
	d.mapping(v, fields{"url": scalar(d, &o.URL, asIs), "query": scalar(d, &o.Query, asIs), "label": scalar(d, &o.Label, asIs)}, "url", "query")
	loads, err := conductor.NewPrometheusSource(o)
	if err != nil && len(d.problems) == faults {
		d.fail(v, "%s", strings.TrimPrefix(err.Error(), "conductor: "))
	}
	return loads
}

func parseOwnAddress(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	if err != nil || !addr.IsGlobalUnicast() || addr.Zone() != "" {
		return addr, fmt.Errorf("%q is not an IP address that a router can reach: write it as in 10.0.0.7", text)
	}
	return addr.Unmap(), nil
}

func parseAS(text string) (uint32, error) {
	as, err := strconv.ParseUint(strings.TrimPrefix(strings.ToUpper(text), "AS"), 10, 32)
	if err != nil || as == 0 {
		return 0, fmt.Errorf("%q is not the number of an autonomous system, such as 64512", text)
	}
	return uint32(as), nil
}

func parseBuckets(text string) (int, error) {
	buckets, err := countUpTo(maxBuckets)(text)
	if err == nil && bits.OnesCount(uint(buckets)) != 1 {
		err = fmt.Errorf("%d is not a power of two: use %d", buckets, 1<<bits.Len(uint(buckets)))
	}
	return buckets, err
}
