package certs

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

// storeV1 holds the sample's values, unsealed, as if their authority were at a host and port.
func storeV1(t *testing.T, authority string) mapStore {
	sample, err := txtar.ParseFile("testdata/store-v1.txtar")
	require.NoError(t, err)
	store := mapStore{}
	for _, file := range sample.Files {
		store[strings.Replace(file.Name, "127.0.0.1-PORT", strings.ReplaceAll(authority, ":", "-"), 1)] = file.Data
	}
	return store
}

func TestRecordsV1Open(t *testing.T) {
	store := storeV1(t, "")
	data := store[RecordPrefix+"shop.example"]
	h, err := decodeRecord(data, held{})
	require.NoError(t, err)
	assert.Equal(t, []string{"shop.example"}, h.certificate.Leaf.DNSNames)
	assert.Equal(t, []string{"https://ca.example/directory", "tls-alpn-01"}, []string{h.Directory, h.Challenge})
	settings := newRequest(config.ACME{Directory: h.Directory, Email: "ana@shop.example"}).id
	assert.Equal(t, retry{settings, 2, "refused", time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 1}, h.Retry)
	assert.JSONEq(t, string(data), string(h.encode()))

	pending, ok := New(Options{Store: store}).pending(t.Context(), "shop.example", "http-01")
	assert.True(t, ok)
	assert.Equal(t, challenge{1, "http-01", "token", "token.thumbprint"}, pending)

	_, err = decodeRecord([]byte(`{"format":2,"chain":[]}`), held{})
	assert.ErrorContains(t, err, "format 2, and this release reads 1")
}

// Accounts are in certmagic's form and under its names, so a new version of it could lose them.
func TestAStoredAccountIsStillUsed(t *testing.T) {
	orderedBy := make(chan string, 10)
	ca := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Replay-Nonce", "nonce")
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/directory":
			fmt.Fprintf(w, `{"newNonce":"http://%s/nonce","newAccount":"http://%[1]s/account","newOrder":"http://%[1]s/order"}`, r.Host)
		case "/account":
			t.Error("it registers a new account")
			w.WriteHeader(http.StatusForbidden)
		case "/order":
			var signed struct{ Protected string }
			var header struct{ KID string }
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&signed))
			assert.NoError(t, json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(signed.Protected))).Decode(&header))
			orderedBy <- header.KID
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer ca.Close()
	m := New(Options{Store: storeV1(t, ca.Listener.Addr().String()), HTTP: "127.0.0.1:1"})
	r := newRequest(config.ACME{Directory: ca.URL + "/directory", Email: "ana@shop.example"})
	all := issuers{storage: storage{m.opts.Store, make(chan struct{}, 1)}, made: map[issuerKey]*certmagic.ACMEIssuer{}}
	_, err := all.issue(t.Context(), "shop.example", r, m.chooseMethod(record{}))
	require.ErrorContains(t, err, "403")
	require.NotEmpty(t, orderedBy)
	assert.Equal(t, "https://ca.example/account/7", <-orderedBy)
}
