package wire

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Stores of different releases must understand each other.
func TestFormatV1(t *testing.T) {
	assert.Equal(t, "FSQS\x01", Protocol.Magic)
	entries := sampleEntries()
	request := Request{
		Follow: true, Process: record.ID{1}, Database: record.ID{2}, Head: entries[1].Mark, HasKeys: true, TakesAnything: true,
		NewestEpoch: 7, Heartbeat: time.Second, Acks: []Ack{{record.ID{3}, entries[0].Mark}},
	}
	stored, err := os.ReadFile("testdata/request.v1")
	require.NoError(t, err)
	assert.Equal(t, stored, request.Encode())
	heard, err := DecodeRequest(stored)
	require.NoError(t, err)
	assert.Equal(t, request, heard)

	status := Status{Verdict: SendLog, Database: record.ID{2}, Head: entries[1].Position, NewestEpoch: 8, Staleness: time.Minute, Path: []record.ID{{4}, {5}}}
	var stream bytes.Buffer
	w := NewWriter(&stream, key)
	require.NoError(t, w.Write(KindStatus, status.Encode()))
	require.NoError(t, w.WriteEntries(entries))
	stored, err = os.ReadFile("testdata/stream.v1")
	require.NoError(t, err)
	assert.Equal(t, stored, stream.Bytes())

	r := NewReader(bytes.NewReader(stored), key)
	_, payload, err := r.Next()
	require.NoError(t, err)
	told, err := DecodeStatus(slices.Clone(payload))
	require.NoError(t, err)
	assert.Equal(t, status, told)
	_, payload, err = r.Next()
	require.NoError(t, err)
	received, err := DecodeEntries(payload)
	require.NoError(t, err)
	require.Len(t, received, 2)
	assert.Equal(t, []record.Mark{entries[0].Mark, entries[1].Mark}, []record.Mark{received[0].Mark, received[1].Mark})
}
