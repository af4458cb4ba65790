package wire

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache/internal/frame"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/peerauth"
)

func requests() []Request {
	client := httptest.NewRequest(http.MethodGet, "/a?b", nil)
	client.Header.Set("Accept", "*/*")
	terms := Terms{Key: cachekey.New("shop", "http", "example.com", "/a?b"), Partition: "p", Overrides: rfc.Overrides{Lifetime: time.Second}, SupplyLastModified: true}
	return []Request{
		{Op: Fetch, Stage: Upper, Patience: time.Second, Terms: terms, ForCache: true, Client: client},
		{Op: Purge, Purge: cachekey.Purge{Site: "shop", Tags: []string{"news"}}},
	}
}

func answer(t testing.TB) []byte {
	recorded := httptest.NewRecorder()
	call := Call{Request: &Request{Patience: time.Hour}, ctx: t.Context(), out: recorded, key: peerauth.Key("key")}
	call.Reply(func(w http.ResponseWriter) {
		w.Header().Set("Age", "1")
		_, _ = w.Write([]byte("body"))
	})
	return recorded.Body.Bytes()
}

// Servers of different releases must understand each other.
func TestFormatV1(t *testing.T) {
	for i, want := range []string{
		"00083473686f700a687474700a6578616d706c652e636f6d0a2f613f62027080a8d6b90780a8d6b9070000000200020006474554166578616d706c652e636f6d082f613f621c3139322e302e322e313a3132333410485454502f312e310000042f610002620000020c41636365707402062a2f2a",
		"040000000000000000000000000873686f7000000002086e65777300",
	} {
		data := requests()[i].encode()
		assert.Equal(t, want, hex.EncodeToString(data))
		decoded, err := decode(t.Context(), data)
		require.NoError(t, err)
		assert.Equal(t, data, decoded.encode())
	}
	assert.Equal(t, "482a000000fd7d846d90030206416765020231d9eb2ca39e778eeca4e577d5a83da9857441e436b426175da42608636ee5f53a4404000000bc203efc626f647945010000007d485e5300", hex.EncodeToString(answer(t)))
}

func FuzzRequest(f *testing.F) {
	for _, r := range requests() {
		f.Add(r.encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decode(t.Context(), data); err == nil {
			again, err := decode(t.Context(), r.encode())
			require.NoError(t, err)
			require.Equal(t, r.encode(), again.encode())
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add(answer(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		out := httptest.NewRecorder()
		frames, r := frame.Reader{In: bytes.NewReader(data)}, reply{out: out, key: peerauth.Key("key")}
		for !r.ended {
			if kind, payload, err := frames.Next(); err != nil || r.take(kind, payload) != nil {
				return
			}
		}
		require.Equal(t, "1", out.Header().Get("Age"), "no other head was signed")
	})
}
