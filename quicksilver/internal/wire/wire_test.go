package wire

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

var key = []byte("key")

func sampleEntries() []*record.Entry {
	first := record.Draft([]record.Op{{Key: []byte("b"), Value: []byte("1")}, {Key: []byte("a"), Deleted: true}}, 2).Seal(record.Mark{}, 1, time.Unix(1, 0))
	return []*record.Entry{first, record.Draft(nil, 0).Seal(first.Mark, 7, time.Unix(2, 0))}
}

// sampleFrames returns the frames of one stream.
func sampleFrames(t testing.TB) (frames [][]byte) {
	var out bytes.Buffer
	w := NewWriter(&out, key)
	for _, write := range []func() error{
		func() error { return w.Write(KindStatus, Status{Verdict: SendLog, Path: []record.ID{{1}}}.Encode()) },
		func() error { return w.Write(KindSummary, EncodeSummary(record.Summary{History: record.NewHistory()})) },
		func() error { return w.WriteEntries(sampleEntries()) },
		func() error { return w.Write(KindEnd) },
	} {
		require.NoError(t, write())
		frames = append(frames, bytes.Clone(out.Next(out.Len())))
	}
	return frames
}

func count(stream, key []byte) (n int, err error) {
	for r := NewReader(bytes.NewReader(stream), key); ; n++ {
		if _, _, err := r.Next(); err != nil {
			return n, err
		}
	}
}

func TestAStreamThatWasChangedIsRefusedFromThereOn(t *testing.T) {
	frames := sampleFrames(t)
	stream := slices.Concat(frames...)
	n, err := count(stream, key)
	require.Equal(t, io.EOF, err)
	require.Equal(t, len(frames), n)

	offset := 0
	for whole, frame := range frames {
		for i := range frame {
			changed := bytes.Clone(stream)
			changed[offset] ^= 0x10
			n, err := count(changed, key)
			require.ErrorIs(t, err, record.ErrCorrupt, offset)
			require.Equal(t, whole, n, offset)
			if n, err = count(stream[:offset], key); i > 0 {
				require.ErrorIs(t, err, io.ErrUnexpectedEOF, offset)
			}
			require.Equal(t, whole, n, offset)
			offset++
		}
	}
	for name, changed := range map[string][]byte{"dropped": slices.Concat(frames[0], frames[2]), "repeated": slices.Concat(frames[0], frames[0])} {
		_, err := count(changed, key)
		assert.ErrorIs(t, err, record.ErrCorrupt, name)
	}
	n, err = count(stream, []byte("other"))
	assert.ErrorIs(t, err, record.ErrCorrupt)
	assert.Zero(t, n)
}

// FuzzStream signs what it is given too, or nothing would get past the tags to the decoders.
func FuzzStream(f *testing.F) {
	for _, frame := range sampleFrames(f) {
		f.Add(frame)
		f.Add(frame[headerBytes : len(frame)-tagBytes])
	}
	f.Add(Request{Acks: []Ack{{}}}.Encode())
	f.Add(record.AppendOp(nil, record.Op{Key: []byte("k"), Value: []byte("v")}))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = count(data, key)
		var out bytes.Buffer
		require.NoError(t, NewWriter(&out, key).Write(KindItems, data))
		_, payload, err := NewReader(&out, key).Next()
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, payload))

		if request, err := DecodeRequest(data); err == nil {
			again, err := DecodeRequest(request.Encode())
			require.NoError(t, err)
			require.Equal(t, request, again)
		}
		if status, err := DecodeStatus(data); err == nil {
			again, err := DecodeStatus(status.Encode())
			require.NoError(t, err)
			require.Equal(t, status, again)
		}
		if summary, err := DecodeSummary(data); err == nil {
			require.True(t, summary.Includes(summary.Head.Position))
		}
		_, _ = DecodeEntries(data)

		forged := record.Draft(nil, 0)
		forged.Raw = append(forged.Raw, data...)
		if entry, err := record.DecodeEntry(forged.Seal(record.Mark{}, 1, time.Unix(1, 0)).Raw); err == nil {
			for _, op := range entry.Ops {
				require.Equal(t, &op, record.Latest([]*record.Entry{entry}, string(op.Key)))
			}
		}
	})
}

func TestVerdicts(t *testing.T) {
	ours, me := record.ID{1}, record.ID{9}
	at := func(epoch, sequence uint64) record.Mark {
		return record.Mark{Position: record.Position{Epoch: epoch, Sequence: sequence}}
	}
	// Epoch 5 began after 1:9, and has reached 5:20.
	history := record.History{Database: ours, Epochs: []record.Position{{Epoch: 1}, {Epoch: 5, Sequence: 10}}, Head: at(5, 20)}
	for name, c := range map[string]struct {
		upstream Upstream
		request  Request
		want     Verdict
	}{
		"a prefix":                  {Upstream{FollowersHead: Same}, Request{Database: ours, Head: at(5, 15)}, SendLog},
		"a prefix in an old epoch":  {Upstream{FollowersHead: Same}, Request{Database: ours, Head: at(1, 9)}, SendLog},
		"a new replica":             {Upstream{}, Request{}, SendSnapshot},
		"a trimmed log":             {Upstream{}, Request{Database: ours, Head: at(5, 11), HasKeys: true}, SendSnapshot},
		"a damaged replica":         {Upstream{FollowersHead: Same}, Request{Database: ours, Head: at(5, 15), NeedsSnapshot: true}, SendSnapshot},
		"a damaged replica ahead":   {Upstream{}, Request{Database: ours, Head: at(5, 21), NeedsSnapshot: true}, Behind},
		"ahead of a replica":        {Upstream{}, Request{Database: ours, Head: at(5, 21)}, Behind},
		"ahead of the root":         {Upstream{IsRoot: true}, Request{Database: ours, Head: at(5, 21)}, Forked},
		"in a later epoch":          {Upstream{IsRoot: true, FollowersHead: Different}, Request{Database: ours, Head: at(6, 3)}, Behind},
		"a fork":                    {Upstream{FollowersHead: Different}, Request{Database: ours, Head: at(5, 15)}, Forked},
		"writes that were given up": {Upstream{HasKeys: true}, Request{Database: ours, Head: at(1, 30), HasKeys: true}, SendSnapshot},
		"an empty epoch":            {Upstream{}, Request{Database: ours, Head: at(1, 30), HasKeys: true}, Emptied},
		"another database":          {Upstream{}, Request{Database: record.ID{2}, Head: at(5, 15)}, Foreign},
		"told to":                   {Upstream{}, Request{Database: record.ID{2}, Head: at(9, 99), TakesAnything: true}, SendSnapshot},
		"its own follower":          {Upstream{Path: []record.ID{me}, FollowersHead: Same}, Request{Database: ours, Head: at(5, 15)}, Loop},
		"too deep":                  {Upstream{Path: make([]record.ID, MaxDepth)}, Request{}, Loop},
	} {
		c.upstream.History, c.request.Process = history, me
		assert.Equal(t, c.want, c.upstream.Judge(c.request), name)
	}
}
