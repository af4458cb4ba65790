package archive

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
)

func pack(t testing.TB, head *object.Head, body []byte) []byte {
	packed, size := Pack(head, int64(len(body)), func(w io.Writer, offset, length int64) error {
		_, err := w.Write(body[offset : offset+length])
		return err
	})
	data, err := io.ReadAll(packed)
	require.NoError(t, err)
	require.EqualValues(t, size, len(data))
	return data
}

// FuzzArchive also takes its input as a head, since a checksum keeps most changes from reaching that decoder.
func FuzzArchive(f *testing.F) {
	response := rfc.Response{Status: http.StatusOK, Header: http.Header{"Vary": {"Accept"}, "Cache-Tag": {"a"}}, Requested: time.Now()}
	head, _ := object.NewHead("key", "partition", nil, response, rfc.Freshness{Lifetime: time.Hour})
	f.Add(head.Encode())
	f.Add(pack(f, head, []byte("body")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if packed, err := Unpack(bytes.NewReader(data)); err == nil {
			_ = packed.Copy(io.Discard)
		}
		head, err := object.DecodeHead(data)
		if err != nil {
			return
		}
		packed, err := Unpack(bytes.NewReader(pack(t, head, data)))
		require.NoError(t, err)
		var body bytes.Buffer
		require.NoError(t, packed.Copy(&body))
		require.Equal(t, data, body.Bytes())
		require.Equal(t, head.Encode(), packed.Head.Encode())
	})
}

func TestFormatV1(t *testing.T) {
	stored, err := os.ReadFile("testdata/archive.v1")
	require.NoError(t, err)
	packed, err := Unpack(bytes.NewReader(stored))
	require.NoError(t, err)
	var body bytes.Buffer
	require.NoError(t, packed.Copy(&body))
	head := packed.Head
	require.Equal(t, "response 1", body.String())
	require.Equal(t, "http://shop.example/page", head.Key.URL())
	require.Equal(t, []string{"news"}, head.Tags)
	require.Equal(t, http.StatusOK, head.Status)
	require.Equal(t, 2e9*time.Second, head.Lifetime)
	require.Contains(t, head.Fields, object.Field{Name: "Content-Type", Values: []string{"text/plain; charset=utf-8"}})
	require.Equal(t, stored, pack(t, head, body.Bytes()), "nothing else in it is lost")

	stored[len(magic)-1] = 2
	_, err = Unpack(bytes.NewReader(stored))
	require.ErrorContains(t, err, "version 2, and this release reads 1")
}
