package wire

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sample = &Message{Kind: Fetch, Tenant: 1, Exchange: 2, Call: 3, Number: 4, Body: Inline, Length: -1, Texts: []string{"GET", ""}, Data: []byte("body")}

func TestMessagesFollowWhateverWasPrintedAndTheGreeting(t *testing.T) {
	r := NewReader(bytes.NewReader(Append([]byte("hello from init\n"+Greeting), sample)), MaxUpward)
	require.NoError(t, r.SkipToGreeting())
	m, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, sample, m)
}

func TestAMessageOverTheLimitIsRefusedUnread(t *testing.T) {
	_, err := NewReader(strings.NewReader("\xff\xff\xff\xff\xff\xff\xff\xff"), MaxUpward).Next()
	assert.ErrorContains(t, err, "the limit is")
}

func TestTheLargestMessageOfASandboxFitsTheLimit(t *testing.T) {
	const most = -1 << 63
	m := &Message{Kind: List, Tenant: most, Exchange: most, Call: most, Number: most, Body: most, Length: most, Data: make([]byte, MaxChunk)}
	for _, m.Texts = range [][]string{make([]string, MaxTexts/4), {strings.Repeat("x", MaxTexts-4)}} {
		_, err := NewReader(bytes.NewReader(Append(nil, m)), MaxUpward).Next()
		assert.NoError(t, err)
	}
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(Append(nil, sample))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if m, err := NewReader(bytes.NewReader(frame), MaxUpward).Next(); err == nil {
			again, err := NewReader(bytes.NewReader(Append(nil, m)), MaxUpward).Next()
			require.NoError(t, err)
			require.Equal(t, m, again)
		}
	})
}
