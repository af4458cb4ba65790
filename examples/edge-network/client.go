package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

// Nothing is retried, so these only tell a slow machine from a request that is lost.
const (
	requestTimeout = 30 * time.Second
	// longestSilence is for DNS and QUIC, where no reset tells of a server's death.
	longestSilence = 10 * time.Second
)

// A client is one program at one address near a data centre.
type client struct {
	network  *network
	dc       *dataCentre
	address  netip.Addr
	protocol int // HTTP's major version
	agent    string
	host     string
}

var browsers = []string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/139.0.0.0 Mobile Safari/537.36",
	"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/26.0 Safari/605.1.15",
}

// client returns a data centre's ith. Any six in a row have every protocol over both families.
func (n *network) client(dc *dataCentre, i int) client {
	addresses := [][]netip.Addr{dc.ClientsIPv4, dc.ClientsIPv6}[i%2]
	return client{network: n, dc: dc, address: addresses[i/2%len(addresses)], protocol: 1 + i%3, agent: browsers[i%len(browsers)], host: shopHost}
}

func (c client) dial(ctx context.Context, f flow) (conn net.Conn, err error) {
	network, dialer := "udp", net.Dialer{LocalAddr: net.UDPAddrFromAddrPort(f.Src)}
	if f.mode == forwarding.TCP {
		network, dialer.LocalAddr = "tcp", net.TCPAddrFromAddrPort(f.Src)
	}
	err = c.dc.Clients.Do(func() error {
		conn, err = dialer.DialContext(ctx, network, f.Dst.String())
		return err
	})
	return conn, err
}

func (c client) security(protocol string) *tls.Config {
	return &tls.Config{ServerName: c.host, RootCAs: c.network.trusted, NextProtos: []string{protocol}}
}

// resolve asks the edge for the site's address, with one query.
func (c client) resolve(ctx context.Context) (netip.Addr, error) {
	server, kind := nameServerIPv6, dns.TypeAAAA
	if c.address.Is4() {
		server, kind = nameServerIPv4, dns.TypeA
	}
	f := c.network.flows.open(forwarding.UDP, c.address, server)
	address, err := c.query(ctx, f, new(dns.Msg).SetQuestion(dns.Fqdn(c.host), kind))
	if err != nil {
		return netip.Addr{}, c.fail(f, f.opened, "resolve "+c.host, err)
	}
	return address, nil
}

func (c client) query(ctx context.Context, f flow, question *dns.Msg) (netip.Addr, error) {
	conn, err := c.dial(ctx, f)
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	reply, _, err := (&dns.Client{Timeout: longestSilence}).ExchangeWithConnContext(ctx, question, &dns.Conn{Conn: conn})
	if err != nil {
		return netip.Addr{}, err
	}
	if !reply.Authoritative || len(reply.Answer) != 1 {
		return netip.Addr{}, fmt.Errorf("%w: %s with %d records", errWrongAnswer, dns.RcodeToString[reply.Rcode], len(reply.Answer))
	}
	// A node's own address would work too, and take the visitor past the balancers.
	address, err := netip.ParseAddr(dns.Field(reply.Answer[0], 1))
	if err != nil || !testlab.VIPsIPv4.Contains(address) && !testlab.VIPsIPv6.Contains(address) {
		return netip.Addr{}, fmt.Errorf("%w: %v has no anycast address", errWrongAnswer, reply.Answer[0])
	}
	return address, nil
}
