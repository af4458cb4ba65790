package servers

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Outcome is what a server made of some requests.
type Outcome struct {
	CPU time.Duration
	// Statuses has one for each request.
	Statuses []int
}

// Send sends each request once, over connections that each come from a loopback address of their own.
// wrk cannot do that: it repeats its requests.
func (l *Lab) Send(server *Server, requests [][]byte, connections int) (Outcome, error) {
	before, err := cpuTime(server.PID)
	if err != nil {
		return Outcome{}, err
	}
	var (
		statuses = make([]int, len(requests))
		failures = make([]error, connections)
		taken    atomic.Int64
		clients  sync.WaitGroup
	)
	client := func(from net.IP) error {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}).Dial("tcp", server.Address)
		if err != nil {
			return err
		}
		defer conn.Close()
		err = conn.SetDeadline(time.Now().Add(5 * time.Minute))
		responses := bufio.NewReader(conn)
		for i := int(taken.Add(1)) - 1; err == nil && i < len(requests); i = int(taken.Add(1)) - 1 {
			if _, err = conn.Write(requests[i]); err == nil {
				statuses[i], err = l.readResponse(responses)
			}
		}
		return err
	}
	for i := range connections {
		clients.Go(func() { failures[i] = client(net.IPv4(127, 1, byte(i>>8), byte(i))) })
	}
	clients.Wait()
	after, err := cpuTime(server.PID)
	if err := errors.Join(append(failures, err)...); err != nil {
		return Outcome{}, fmt.Errorf("%s did not answer every request: %w", server.Name, err)
	}
	return Outcome{after - before, statuses}, nil
}

func (l *Lab) readResponse(from *bufio.Reader) (status int, err error) {
	response, err := http.ReadResponse(from, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err == nil && response.StatusCode == http.StatusOK && size != l.readySize {
		err = fmt.Errorf("a body has %d bytes, not %d", size, l.readySize)
	}
	return response.StatusCode, err
}
