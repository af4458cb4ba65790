package safefile

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/codec"
)

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	b := []byte("FSRO\x02payload")
	_, err := unseal(binary.BigEndian.AppendUint32(b, codec.Checksum(0, b)))
	assert.ErrorContains(t, err, "format 2")
	assert.NotErrorIs(t, err, ErrDamaged)
}

func FuzzUnseal(f *testing.F) {
	f.Add(seal([]byte("payload")))
	f.Fuzz(func(t *testing.T, b []byte) {
		if payload, err := unseal(b); err == nil {
			assert.Equal(t, b, seal(payload))
		}
		payload, err := unseal(seal(b))
		require.NoError(t, err)
		assert.Equal(t, string(b), string(payload))
	})
}
