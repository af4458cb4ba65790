package rollout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzJournal(f *testing.F) {
	seed, err := journal{Good: newSource("v1", []byte("a\nb")), Trial: newSource("v2", []byte("c")), Running: true}.encode()
	require.NoError(f, err)
	f.Add(seed)
	f.Add([]byte(`{"good":{"size":-1}}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		j, err := decodeJournal(b)
		if err != nil {
			return
		}
		b, err = j.encode()
		require.NoError(t, err)
		again, err := decodeJournal(b)
		require.NoError(t, err)
		assert.Equal(t, j.current().identity, again.current().identity)
		assert.Equal(t, string(j.current().data), string(again.current().data))
	})
}
