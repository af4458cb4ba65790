package capturefile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

func written(t *testing.T, packets ...Packet) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file)
	require.NoError(t, err)
	for _, p := range packets {
		require.NoError(t, w.Write(p))
	}
	require.NoError(t, w.Flush())
	return file.Bytes()
}

func TestWrittenPacketsReadBack(t *testing.T) {
	now, huge := at(1_700_000_000, 123_456_789), make([]byte, 300_000)
	for _, tt := range []struct {
		name     string
		in, want Packet
	}{
		{"whole", whole(now, frame), whole(now, frame)},
		{"cut", Packet{now, frame[:20], 1500}, Packet{now, frame[:20], 1500}},
		{"no length given", Packet{Time: now, Frame: frame}, whole(now, frame)},
		{"over the snap length", whole(now, huge), Packet{now, huge[:256<<10], len(huge)}},
	} {
		file := written(t, tt.in)
		got, err := readBytes(file)
		require.NoError(t, err, tt.name)
		assert.Equal(t, []Packet{tt.want}, got, tt.name)
		assert.Equal(t, []Packet{tt.want}, readWithPeer(t, file), tt.name)
	}
}

func TestTcpdumpReadsWhatIsWritten(t *testing.T) {
	tcpdump := exec.Command(testlab.Program(t, "tcpdump"), "-r", "-", "-n", "-e", "-tt", "--time-stamp-precision=nano")
	tcpdump.Stdin = bytes.NewReader(written(t, whole(at(1_700_000_000, 123_456_789), frame), Packet{at(1_700_000_001, 1), frame, 1500}))
	output, err := tcpdump.Output()
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	require.Len(t, lines, 2)
	assert.Regexp(t, `^1700000000.123456789 02:00:00:00:00:01 .* length 43: 192.0.2.1.1000 > 192.0.2.2.2000: UDP`, lines[0])
	assert.Regexp(t, `^1700000001.000000001 .* length 1500: `, lines[1])
}

func TestRefusedPacketsLeaveTheFileValid(t *testing.T) {
	for _, tt := range []struct {
		packet Packet
		want   string
	}{
		{whole(time.Time{}, frame), "packet 1: its time"},
		{whole(at(1<<32, 0), frame), "packet 1: its time"},
		{Packet{Time: at(1, 0), Length: -1}, "packet 1: its length, 0,"},
		{Packet{at(1, 0), frame, 16<<20 + 1}, "packet 1: its length, 16777217,"},
	} {
		var file bytes.Buffer
		w, err := NewWriter(&file)
		require.NoError(t, err)
		assert.ErrorContains(t, w.Write(tt.packet), tt.want)
		require.NoError(t, w.Flush())
		assert.Equal(t, written(t), file.Bytes())
	}
}

// fullDisk takes as many writes as its value.
type fullDisk int

var errFull = errors.New("no space left")

func (d *fullDisk) Write(data []byte) (int, error) {
	if *d--; *d < 0 {
		return 0, errFull
	}
	return len(data), nil
}

func TestWriteErrorsKeepTheirCause(t *testing.T) {
	_, err := NewWriter(new(fullDisk(0)))
	assert.ErrorIs(t, err, errFull)

	w, err := NewWriter(new(fullDisk(1)))
	require.NoError(t, err)
	assert.ErrorIs(t, w.Write(whole(at(1, 0), make([]byte, 2*bufferSize))), errFull)
	assert.ErrorIs(t, w.Write(whole(at(1, 0), frame)), errFull)
	assert.ErrorIs(t, w.Flush(), errFull)
}

func TestWriteDoesNotAllocate(t *testing.T) {
	w, err := NewWriter(io.Discard)
	require.NoError(t, err)
	allocations := alloctest.Count(func() {
		for range 5000 {
			err = w.Write(whole(at(1, 0), frame))
		}
	})
	require.NoError(t, err)
	assert.Zero(t, allocations)
}

func TestAStoredCaptureIsReadAndWritten(t *testing.T) {
	packets := []Packet{whole(at(1_700_000_000, 123_456_789), frame), {at(1_700_000_001, 1), frame[:34], 1500}}
	stored, err := os.ReadFile("testdata/written.pcap")
	require.NoError(t, err)
	got, err := readBytes(stored)
	require.NoError(t, err)
	assert.Equal(t, packets, got)
	assert.Equal(t, stored, written(t, packets...))
}
