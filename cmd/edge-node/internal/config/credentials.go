package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"time"
)

// Certificate names the PEM files of a certificate chain and its private key.
type Certificate struct {
	CertFile, KeyFile string
	// loaded is set for one from a file or a source, whose files need not be on this machine.
	loaded *tls.Certificate
}

// Load reads the pair.
func (c Certificate) Load() (tls.Certificate, error) {
	if c.loaded != nil {
		return *c.loaded, nil
	}
	return c.load(readFile)
}

// leaf is empty if the pair does not load.
func (c Certificate) leaf() *x509.Certificate {
	pair, _ := c.Load()
	return cmp.Or(pair.Leaf, new(x509.Certificate))
}

// Expiry returns when the certificate ends.
func (c Certificate) Expiry() time.Time { return c.leaf().NotAfter }

// Names returns the certificate's host names.
func (c Certificate) Names() []string { return c.leaf().DNSNames }

// Covers reports whether the certificate is for a site's host. For "*.name" it must be a wildcard too.
func (c Certificate) Covers(host string) bool {
	return c.leaf().VerifyHostname(strings.Replace(host, "*", "any", 1)) == nil
}

func (c Certificate) load(read fileReader) (tls.Certificate, error) {
	chain, err := read(c.CertFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := read(c.KeyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair([]byte(PlainText(chain)), []byte(PlainText(key)))
	if err != nil {
		return pair, fmt.Errorf("%w: %s must be a PEM chain, leaf first, and %s its unencrypted key", err, c.CertFile, c.KeyFile)
	}
	return pair, nil
}

// LoadToken reads a file that holds a bearer token.
func LoadToken(path string) (string, error) {
	return loadToken(path, readFile)
}

func loadToken(path string, read fileReader) (string, error) {
	const shortest, longest = 16, 1024
	data, err := read(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(PlainText(data))
	invisible := func(r rune) bool { return r <= ' ' || r > '~' }
	if len(token) < shortest || len(token) > longest || strings.ContainsFunc(token, invisible) {
		return "", fmt.Errorf("%s must hold one word of %d to %d ASCII characters, such as the output of \"openssl rand -hex 32\"", path, shortest, longest)
	}
	return token, nil
}
