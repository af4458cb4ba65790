package handover

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

const (
	// protocolVersion covers the messages, the loans' names and states, and the descriptors' names.
	// Keys and loans may be added without raising it.
	protocolVersion = 1
	maxMessageSize  = 16 << 20

	askPredecessors = "predecessors"
)

// message is one line of JSON: a successor's question, or the answer to it.
type message struct {
	Version int `json:"version"`

	PID int    `json:"pid,omitempty"`
	Ask string `json:"ask,omitempty"`

	// State is missing if there is no such loan.
	State json.RawMessage `json:"state,omitempty"`
	Error string          `json:"error,omitempty"`
}

func parseMessage(line []byte) (m message, err error) {
	var format struct{ Version int } // first alone, since another version's keys may not decode
	if err := json.Unmarshal(line, &format); err != nil {
		return m, err
	}
	if format.Version != protocolVersion {
		return m, fmt.Errorf("the other process hands over in version %d, and this one in %d: restart the node instead", format.Version, protocolVersion)
	}
	err = json.Unmarshal(line, &m)
	return m, err
}

// channel joins a process to its successor until that is ready.
type channel struct {
	conn  net.Conn
	lines *bufio.Scanner
}

func newChannel(conn net.Conn) *channel {
	c := &channel{conn: conn, lines: bufio.NewScanner(conn)}
	c.lines.Buffer(nil, maxMessageSize)
	return c
}

func (c *channel) send(m message) error {
	m.Version = protocolVersion
	return json.NewEncoder(c.conn).Encode(m)
}

func (c *channel) receive() (message, error) {
	if !c.lines.Scan() {
		return message{}, cmp.Or(c.lines.Err(), io.EOF)
	}
	return parseMessage(c.lines.Bytes())
}

func (c *channel) ask(name string, state any) (held bool, err error) {
	if err := c.send(message{PID: os.Getpid(), Ask: name}); err != nil {
		return false, err
	}
	answer, err := c.receive()
	switch {
	case err != nil:
		return false, err
	case answer.Error != "":
		return false, errors.New(answer.Error)
	case answer.State == nil:
		return false, nil
	}
	return true, json.Unmarshal(answer.State, state)
}

// answer runs until the channel ends, and tells met of the successor's process ID.
func (c *channel) answer(loans Loans, met func(pid int)) {
	for {
		question, err := c.receive()
		if err != nil {
			_ = c.send(message{Error: err.Error()}) // a successor of another version then says why it fails
			return
		}
		met(question.PID)
		var answer message
		if lend := loans[question.Ask]; lend != nil {
			if answer.State, err = json.Marshal(lend()); err != nil {
				answer.Error = err.Error()
			}
		}
		if c.send(answer) != nil {
			return
		}
	}
}
