//go:build unix

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots/dnstest"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

// authority is a real Pebble behind a gate, which notes each order and holds it until the test lets it pass.
type authority struct {
	gate   *httptest.Server
	roots  *x509.CertPool
	passes chan struct{}
	log    string
	// checked has the listeners that Pebble's challenges arrive at. One that is empty refuses them.
	checked atomic.Pointer[control.Listeners]

	mu     sync.Mutex
	orders []time.Time
}

// newAuthority issues for shop.example, and writes the gate's certificate to ca.pem.
func newAuthority(f *fleet, lifetime time.Duration) *authority {
	t, program := f.t, testlab.Program(f.t, "pebble")
	ca := &authority{roots: x509.NewCertPool(), passes: make(chan struct{}, 16), log: filepath.Join(f.dir, "pebble.log")}
	ca.checked.Store(new(control.Listeners))
	api, management := testlab.LastingAddress(t).String(), testlab.LastingAddress(t).String()
	ca.gate = httptest.NewUnstartedServer(nil)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: api})
	ca.gate.Config.Handler = ca.gated(proxy)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	ca.gate.StartTLS()
	t.Cleanup(ca.gate.Close)
	t.Cleanup(func() { close(ca.passes) })
	transport := ca.gate.Client().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName, proxy.Transport = "127.0.0.1", transport

	key, err := x509.MarshalPKCS8PrivateKey(ca.gate.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	f.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.gate.Certificate().Raw})))
	f.write("ca.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	f.write("pebble.json", fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": "ca.pem",
		"privateKey": "ca.key", "httpPort": %d, "tlsPort": %d, "certificateValidityPeriod": %d}}`, api, management,
		relay(t, func() string { return ca.checked.Load().HTTP }), relay(t, func() string { return ca.checked.Load().HTTPS }), lifetime/time.Second))
	resolver := dnstest.Start(t, dnstest.Zone{Addresses: map[string]string{"shop.example.": "127.0.0.1"}})
	output, err := os.Create(ca.log)
	require.NoError(t, err)
	defer output.Close()
	cmd := exec.CommandContext(t.Context(), program, "-config", "pebble.json", "-dnsserver", resolver.Address.String())
	cmd.Dir, cmd.Stdout, cmd.Stderr = f.dir, output, output
	cmd.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	fetch := func(address string) (body []byte) {
		if response, err := ca.gate.Client().Get(address); err == nil {
			defer response.Body.Close()
			body, _ = io.ReadAll(response.Body)
		}
		return body
	}
	f.await("Pebble", func() bool {
		return fetch("https://"+api+"/dir") != nil && ca.roots.AppendCertsFromPEM(fetch("https://"+management+"/roots/0"))
	})
	return ca
}

func (ca *authority) gated(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/order-plz" {
			ca.mu.Lock()
			ca.orders = append(ca.orders, time.Now())
			ca.mu.Unlock()
			body, _ := io.ReadAll(r.Body) // only then is it noticed that a node has gone
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			select {
			case <-ca.passes:
			case <-r.Context().Done():
				return
			}
		}
		next.ServeHTTP(w, r)
	}
}

// section is a site's key for ordering here.
func (ca *authority) section() string {
	return fmt.Sprintf("acme: {directory: %q, ca_file: ca.pem, email: ops@shop.example}", ca.gate.URL+"/dir")
}

// allow lets one order pass, whose challenge arrives at these listeners.
func (ca *authority) allow(at control.Listeners) {
	ca.checked.Store(&at)
	ca.passes <- struct{}{}
}

func (ca *authority) ordered() []time.Time {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	return slices.Clone(ca.orders)
}

// logged counts a phrase in Pebble's own log.
func (ca *authority) logged(phrase string) int {
	text, _ := os.ReadFile(ca.log)
	return strings.Count(string(text), phrase)
}

// relay returns a port whose connections go to the address of the moment.
func relay(t *testing.T, target func() string) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", target()); err == nil {
					go func() {
						defer server.Close()
						_, _ = io.Copy(server, client)
					}()
					_, _ = io.Copy(client, server)
				}
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// presents returns the chain that a node has for a name, unverified.
func (n *fleetNode) presents(name string) []*x509.Certificate {
	n.t.Helper()
	conn, err := tls.Dial("tcp", n.status().Listeners.HTTPS, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	require.NoError(n.t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates
}

// awaitNext waits until all nodes have one certificate of Pebble's that is not the last.
func (ca *authority) awaitNext(last *x509.Certificate, nodes ...*fleetNode) (leaf *x509.Certificate) {
	nodes[0].t.Helper()
	nodes[0].await("a new certificate on every node", func() bool {
		chain := nodes[0].presents("shop.example")
		issuers := x509.NewCertPool()
		issuers.AddCert(chain[len(chain)-1])
		leaf = chain[0]
		_, err := leaf.Verify(x509.VerifyOptions{DNSName: "shop.example", Roots: ca.roots, Intermediates: issuers, CurrentTime: leaf.NotAfter})
		return err == nil && !leaf.Equal(last) && !slices.ContainsFunc(nodes, func(n *fleetNode) bool { return !n.presents("shop.example")[0].Equal(leaf) })
	})
	return leaf
}
