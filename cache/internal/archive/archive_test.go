package archive

import (
	"bytes"
	"io"
	"net/http"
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
