package site

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/internal/canonical"
)

// Certificate picks the certificate for a handshake. A name that no site claims gets a
// self-signed one, which gives away none of the sites' names.
func (rt *Router) Certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := hello.ServerName
	if name == "" && hello.Conn != nil { // a client that asks for an address sends no name
		name = hello.Conn.LocalAddr().String()
	}
	s := cmp.Or(rt.set.Load().find(name), rt.nowhere)
	if len(s.certificates) == 0 {
		return s.selfSigned()
	}
	return bestCertificate(s.certificates, hello, canonical.Host(name), time.Now()), nil
}

// bestCertificate ranks by what matters most to a client. Among equals it takes the first.
func bestCertificate(list []tls.Certificate, hello *tls.ClientHelloInfo, name string, now time.Time) *tls.Certificate {
	best, bestRank := &list[0], 0
	for i := 0; i < len(list) && len(list) > 1; i++ {
		leaf, rank := list[i].Leaf, 0
		for _, holds := range [...]bool{
			leaf.VerifyHostname(name) == nil,
			hello.SupportsCertificate(&list[i]) == nil,
			!now.Before(leaf.NotBefore) && !now.After(leaf.NotAfter),
			slices.ContainsFunc(leaf.DNSNames, func(exact string) bool { return strings.EqualFold(exact, name) }),
		} {
			if rank *= 2; holds {
				rank++
			}
		}
		if rank > bestRank {
			best, bestRank = &list[i], rank
		}
	}
	return best
}

// FileExpiries returns when the certificate in each of the site's files expires.
func (s *Site) FileExpiries() map[string]time.Time {
	expiries := map[string]time.Time{}
	for i, c := range s.certificates {
		expiries[s.config.Certificates[i].CertFile] = c.Leaf.NotAfter
	}
	return expiries
}

// loadCertificates only warns of a certificate that browsers will refuse: the node's other sites must still start.
func (s *Site) loadCertificates(files []config.Certificate) error {
	for _, pair := range files {
		certificate, err := pair.Load()
		if err != nil {
			return err
		}
		if expiry := certificate.Leaf.NotAfter; time.Now().After(expiry) {
			s.logger.Warn("the certificate has expired: renew it", "file", pair.CertFile, "expired", expiry)
		}
		s.certificates = append(s.certificates, certificate)
	}
	ordered := s.config.ACMENames()
	for _, host := range s.hosts {
		covers := func(c config.Certificate) bool { return c.Covers(host) }
		if len(files) > 0 && host != config.AnyHost && !slices.Contains(ordered, host) && !slices.ContainsFunc(files, covers) {
			s.logger.Warn("no certificate of the site covers this host: add one", "host", host)
		}
	}
	return nil
}

// selfSigner makes one certificate for hosts on first use, so that clients cannot make it sign again and again.
func selfSigner(hosts []string) func() (*tls.Certificate, error) {
	return sync.OnceValues(func() (*tls.Certificate, error) {
		template := &x509.Certificate{
			Subject:     pkix.Name{CommonName: "edge-node self-signed"},
			NotBefore:   time.Now().Add(-24 * time.Hour),
			NotAfter:    time.Now().AddDate(2, 0, 0), // Apple's systems refuse more than 825 days
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}
		for _, host := range hosts {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else if host == config.AnyHost {
				template.DNSNames = append(template.DNSNames, "localhost")
				template.IPAddresses = append(template.IPAddresses, net.IPv4(127, 0, 0, 1), net.IPv6loopback)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		if err != nil {
			return nil, err
		}
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
	})
}
