package coding

import (
	"bytes"
	"context"
	"io"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func packed(t *testing.T, windowBits int) []byte {
	var out bytes.Buffer
	w := brotli.NewWriterOptions(&out, brotli.WriterOptions{Quality: 5, LGWin: windowBits})
	_, err := io.WriteString(w, "low tide")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestTheWindowIsReadFromTheFirstByte(t *testing.T) {
	for bits := 16; bits <= 24; bits++ {
		assert.EqualValues(t, 1<<bits, windowSize(packed(t, bits)[0]))
	}
}

func TestABodyWaitsUntilItsWindowFits(t *testing.T) {
	windows := NewWindows(32 << 20)
	begin := func(patience time.Duration, bits int) (io.Closer, error) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		t.Cleanup(cancel)
		plain := windows.Decode(ctx, Brotli, io.NopCloser(bytes.NewReader(packed(t, bits))))
		_, err := plain.Read(make([]byte, 1))
		return plain, err
	}
	first, err := begin(time.Minute, 24)
	require.NoError(t, err)
	_, err = begin(time.Minute, 22)
	require.NoError(t, err)
	_, err = begin(20*time.Millisecond, 24)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, first.Close())
	_, err = begin(time.Minute, 24)
	assert.NoError(t, err)
}
