package peerauth

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func endpoint(t *testing.T, magic string) *Endpoint {
	e, err := New(Protocol{Magic: magic}, [][]byte{[]byte("a secret of sixteen bytes")}, nil)
	require.NoError(t, err)
	return e
}

func TestAMessageIsGoodForOneProtocolAndFiveMinutes(t *testing.T) {
	e, now := endpoint(t, "TEST\x01"), time.Unix(1_800_000_000, 0)
	message := e.seal([]byte("hello"), now)
	payload, reply, err := e.open(message, now.Add(5*time.Minute))
	require.NoError(t, err)
	assert.Equal(t, "hello", string(payload))
	_, other, err := e.open(e.seal([]byte("hello"), now), now)
	require.NoError(t, err)
	assert.NotEqual(t, reply, other, "a recorded reply fits no other request")

	for _, at := range []time.Time{now.Add(6 * time.Minute), now.Add(-6 * time.Minute)} {
		_, _, err = e.open(message, at)
		assert.ErrorContains(t, err, "more than 5m0s from this server's")
	}
	_, _, err = endpoint(t, "TEST\x02").open(message, now)
	assert.ErrorContains(t, err, "not in version 2")
}

// Servers of different releases must understand each other.
func TestFormatV1(t *testing.T) {
	message, err := hex.DecodeString("5445535401000001a3185c5000000102030405060708090a0b0c0d0e0f68656c6c6f1f00a81612b7fa3f5d0686abe88bfaf69677c8bcf618570f654065f47388bad8")
	require.NoError(t, err)
	payload, reply, err := endpoint(t, "TEST\x01").open(message, time.Unix(1_800_000_000, 0))
	require.NoError(t, err)
	assert.Equal(t, "hello", string(payload))
	assert.Equal(t, "f9c17e5e2dd94db851d4ccf6fa526d1a6c2c5f0481b8c8c3284a40f97ca77111", hex.EncodeToString(reply))
}
