package testlab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// A pki is a throwaway authority, and the two certificates that mutual TLS needs.
type pki struct{ authority, server, client *credential }

type credential struct {
	cert              *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

func newPKI(dir string, server netip.Addr) (pki, error) {
	authority, err := issue(dir, "ca", nil, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	if err != nil {
		return pki{}, err
	}
	serving, serverErr := issue(dir, "server", authority, &x509.Certificate{
		IPAddresses: []net.IP{server.AsSlice()},
		// etcd's HTTP gateway is a client of etcd, with the server's certificate.
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	client, clientErr := issue(dir, "client", authority, &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return pki{authority, serving, client}, errors.Join(serverErr, clientErr)
}

func (p pki) clientConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(p.authority.cert)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{p.client.cert.Raw}, PrivateKey: p.client.key}}}
}

// SelfSign writes HOST.pem and HOST.key into dir, and returns roots that trust that certificate.
func SelfSign(dir, host string, aliases ...string) (*x509.CertPool, error) {
	c, err := issue(dir, host, nil, &x509.Certificate{DNSNames: append([]string{host}, aliases...)})
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(c.cert)
	return roots, nil
}

// issue writes a certificate and its key into dir. Without an issuer it signs itself.
func issue(dir, name string, issuer *credential, template *x509.Certificate) (*credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	if issuer == nil {
		issuer = &credential{cert: template, key: key}
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	c := &credential{key: key, certFile: filepath.Join(dir, name+".pem"), keyFile: filepath.Join(dir, name+".key")}
	c.cert, err = x509.ParseCertificate(certDER)
	return c, errors.Join(err,
		os.WriteFile(c.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(c.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
