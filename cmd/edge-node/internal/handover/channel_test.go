package handover

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Processes of different releases must understand each other.
func TestProtocolV1(t *testing.T) {
	for question, want := range map[string]string{
		`{"version":1,"pid":7,"ask":"number","added":true}`: `{"version":1,"state":42}`,
		`{"version":1,"pid":7,"ask":"nothing"}`:             `{"version":1,"state":null}`,
		`{"version":1,"pid":7,"ask":"unknown"}`:             `{"version":1}`,
		`{"version":2,"ask":["number"]}`:                    `{"version":1,"error":"the other process hands over in version 2, and this one in 1: restart the node instead"}`,
	} {
		near, far := net.Pipe()
		go newChannel(near).answer(Loans{"number": func() any { return 42 }, "nothing": func() any { return nil }}, func(int) {})
		_, err := io.WriteString(far, question+"\n")
		require.NoError(t, err)
		answer, err := bufio.NewReader(far).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, want+"\n", answer)
		far.Close()
	}
}

func TestASuccessorRefusesABadAnswer(t *testing.T) {
	for answer, want := range map[string]string{
		`{"version":2,"state":1}`:             "hands over in version 2",
		`{"version":1,"error":"no"}`:          "no",
		`{"version":1,"state":"one"}`:         "cannot unmarshal",
		strings.Repeat(" ", maxMessageSize+1): "too long",
	} {
		near, far := net.Pipe()
		go func() {
			_, _ = bufio.NewReader(far).ReadString('\n')
			_, _ = io.WriteString(far, answer+"\n")
		}()
		_, _, err := Ask[int](&Process{parent: newChannel(near)}, "number")
		assert.ErrorContains(t, err, want)
		near.Close()
	}
}

func FuzzParseMessage(f *testing.F) {
	f.Add([]byte(`{"version":1,"pid":7,"ask":"gossip","state":{"a":[1]},"error":"no"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		m, err := parseMessage(line)
		if err != nil {
			return
		}
		written, err := json.Marshal(m)
		require.NoError(t, err)
		again, err := parseMessage(written)
		require.NoError(t, err)
		assert.Equal(t, m.Ask, again.Ask)
		assert.Equal(t, protocolVersion, again.Version)
	})
}
