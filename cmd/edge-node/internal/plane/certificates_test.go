package plane

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/certs"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

// selfSigned returns a certificate and its key in PEM.
func selfSigned(t *testing.T, template *x509.Certificate) (chain, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	leaf, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	text := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return text("CERTIFICATE", leaf), text("PRIVATE KEY", keyDER)
}

// recordAged is a stored certificate that lasts 90 days.
func recordAged(t *testing.T, days int, directory string) []byte {
	chain, key := selfSigned(t, &x509.Certificate{NotBefore: time.Now().AddDate(0, 0, -days), NotAfter: time.Now().AddDate(0, 0, 90-days)})
	data, err := json.Marshal(map[string]any{"format": 1, "chain": chain, "key": key, "directory": directory})
	require.NoError(t, err)
	return data
}

func TestARestoreKeepsNewerCertificates(t *testing.T) {
	b := newBench(t)
	b.start(b.site("a", "one", ""))
	store := vault{b.Plane}
	put := func(name string, record []byte) []byte {
		require.NoError(t, store.Put(t.Context(), certs.RecordPrefix+name, record))
		return record
	}
	var backup bytes.Buffer
	want := map[string][]byte{}
	require.NoError(t, b.betweenTerms(func() error { // or the expired one is tidied away
		put("expired", recordAged(t, 100, "ca"))
		put("renewed", recordAged(t, 70, "ca"))
		want["moved"] = put("moved", recordAged(t, 10, "ca"))
		_, err := b.store.Load().Backup(t.Context(), &backup)
		for _, name := range []string{"expired", "renewed", "added"} {
			want[name] = put(name, recordAged(t, 1, "ca"))
		}
		put("moved", recordAged(t, 1, "staging"))
		return err
	}))

	require.NoError(t, b.restore(t.Context(), &backup, func(string) {}))
	for name, record := range want {
		got, err := store.Get(t.Context(), certs.RecordPrefix+name)
		if assert.NoError(t, err, name) {
			assert.JSONEq(t, string(record), string(got), name)
		}
	}
}

func TestASiteThatCannotBeBuiltKeepsItsCertificate(t *testing.T) {
	b := newBench(t)
	b.start(b.site("a", "one", ""))
	b.stopTerm()
	set, err := site.NewSet([]site.Member{{Site: b.opts.Router.Broken("a", []string{"a.example"}, assert.AnError)}})
	require.NoError(t, err)
	b.opts.Router.Swap(set)
	b.certs.Update(certs.RecordPrefix+"a.example", recordAged(t, 1, "ca"))
	certificate, err := b.certs.Certificate(&tls.ClientHelloInfo{ServerName: "a.example"})
	require.NoError(t, err)
	assert.IsType(t, ed25519.PrivateKey{}, certificate.PrivateKey, "a self-signed one has P-256")
}
