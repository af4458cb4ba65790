// Package dnstest is a DNS server on loopback, so that tests never ask the machine's resolver.
package dnstest

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// Zone is what a server knows. Any other name does not exist.
type Zone struct {
	// Names has the names of each address, and Addresses the address of each name. Names end in a dot.
	Names     map[string][]string
	Addresses map[string]string
	// Failing are the addresses and names that get SERVFAIL.
	Failing []string
}

// Server answers over UDP until the test ends.
type Server struct {
	Address netip.AddrPort

	answering sync.Mutex

	mu    sync.Mutex
	asked []string
}

// Start starts a server.
func Start(t testing.TB, zone Zone) *Server {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	s := &Server{Address: netip.MustParseAddrPort(conn.LocalAddr().String())}
	var serving sync.WaitGroup
	serving.Go(func() {
		for packet := make([]byte, 1500); ; {
			size, client, err := conn.ReadFromUDP(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:size]) != nil || len(m.Questions) != 1 {
				continue
			}
			s.mu.Lock()
			s.asked = append(s.asked, m.Questions[0].Name.String())
			s.mu.Unlock()
			s.answering.Lock()
			zone.answer(&m)
			s.answering.Unlock()
			if reply, err := m.Pack(); err == nil {
				_, _ = conn.WriteToUDP(reply, client) // the client asks again
			}
		}
	})
	t.Cleanup(func() {
		conn.Close()
		serving.Wait()
	})
	return s
}

// Holding calls f, and answers nothing until it has returned.
func (s *Server) Holding(f func()) {
	s.answering.Lock()
	defer s.answering.Unlock()
	f()
}

// Asked returns the name in each question so far.
func (s *Server) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

func (z *Zone) answer(m *dnsmessage.Message) {
	q := m.Questions[0]
	m.Response, m.RecursionAvailable, m.RCode, m.Additionals = true, true, dnsmessage.RCodeNameError, nil
	add := func(body dnsmessage.ResourceBody) {
		m.RCode = dnsmessage.RCodeSuccess
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: body})
	}
	subject := subjectOf(q.Name.String())
	if slices.Contains(z.Failing, subject) {
		m.RCode = dnsmessage.RCodeServerFailure
		return
	}
	for _, name := range z.Names[subject] {
		add(&dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(name)})
	}
	switch addr, _ := netip.ParseAddr(z.Addresses[subject]); {
	case addr.Is4() && q.Type == dnsmessage.TypeA:
		add(&dnsmessage.AResource{A: addr.As4()})
	case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
		add(&dnsmessage.AAAAResource{AAAA: addr.As16()})
	}
}

// subjectOf returns the address that a reverse name stands for, or else the name.
func subjectOf(name string) string {
	labels := strings.Split(name, ".")
	slices.Reverse(labels)
	switch {
	case strings.HasSuffix(name, ".in-addr.arpa."):
		return strings.Join(labels[3:], ".")
	case strings.HasSuffix(name, ".ip6.arpa."):
		var address []byte
		if _, err := fmt.Sscanf(strings.Join(labels[3:], ""), "%x", &address); err == nil {
			addr, _ := netip.AddrFromSlice(address)
			return addr.String()
		}
	}
	return name
}
