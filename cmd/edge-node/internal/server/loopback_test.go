package server

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/ja4"
	"github.com/foreshore-go/foreshore/forwarding/quicid"
)

type oneSite struct {
	http.HandlerFunc
	certificate *tls.Certificate
}

func (s oneSite) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.certificate, nil
}

// serve runs a server on loopback, and returns it with a client's settings that trust it.
func serve(t testing.TB, handler http.HandlerFunc, proxies ...netip.Prefix) (*Server, *tls.Config) {
	return serveAdjusted(t, handler, func(*Server) {}, proxies...)
}

func serveAdjusted(t testing.TB, handler http.HandlerFunc, adjust func(*Server), proxies ...netip.Prefix) (*Server, *tls.Config) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	ids, err := quicid.New(quicid.Options{Secrets: [][]byte{make([]byte, 32)}})
	require.NoError(t, err)
	node := config.Config{Node: config.Node{HTTP: "127.0.0.1:0", HTTPS: "127.0.0.1:0", TrustedProxies: proxies}}.WithDefaults().Node
	s, err := Listen(Options{Node: node, ConnectionIDs: ids, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	adjust(s)
	require.NoError(t, s.Serve(oneSite{handler, &donor.TLS.Certificates[0]}))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 10*time.Millisecond)
		defer cancel()
		s.Shutdown(ctx)
	})
	return s, &tls.Config{RootCAs: donor.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "example.com"}
}

func newClient(t testing.TB, major int, security *tls.Config) *http.Client {
	if major == 3 {
		transport := &http3.Transport{TLSClientConfig: security.Clone()}
		t.Cleanup(func() { transport.Close() })
		return &http.Client{Transport: transport}
	}
	transport := &http.Transport{TLSClientConfig: security.Clone(), ForceAttemptHTTP2: major == 2}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func fetch(ctx context.Context, client *http.Client, method, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestHandlersGetTheFingerprint(t *testing.T) {
	s, security := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && r.TLS.DidResume {
			_, _ = io.WriteString(w, "resumed ")
		}
		_, _ = io.WriteString(w, ja4.FromContext(r.Context()))
	})
	get := func(client *http.Client, method, url string) string {
		body, err := fetch(t.Context(), client, method, url)
		require.NoError(t, err)
		return body
	}
	url := "https://" + s.HTTPSAddr()
	assert.Empty(t, get(newClient(t, 1, security), "GET", "http://"+s.HTTPAddr()))
	assert.Regexp(t, `^t13d\d{4}h2_\w{25}$`, get(newClient(t, 2, security), "GET", url))
	assert.Regexp(t, `^q13d03\d\dh3_\w{25}$`, get(newClient(t, 3, security), "GET", url))

	client := newClient(t, 1, security)
	inLane := get(client, "GET", url)
	assert.Regexp(t, `^t13d\d{4}00_\w{25}$`, inLane)
	assert.Equal(t, inLane, get(client, "POST", url), "once net/http has taken the connection over")

	security.MaxVersion, security.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
	security.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	assert.Regexp(t, `^t12d01`, get(newClient(t, 1, security), "GET", url))
	assert.Regexp(t, `^resumed t12d01`, get(newClient(t, 1, security), "GET", url))
}

// BenchmarkHTTP3 shows what watching streams costs, client included.
func BenchmarkHTTP3(b *testing.B) {
	for name, size := range map[string]int{"1KB": 1 << 10, "4MB": 4 << 20} {
		b.Run(name, func(b *testing.B) {
			body := make([]byte, size)
			s, security := serve(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
			client := newClient(b, 3, security)
			for b.Loop() {
				_, err := fetch(b.Context(), client, "GET", "https://"+s.HTTPSAddr())
				require.NoError(b, err)
			}
		})
	}
}
