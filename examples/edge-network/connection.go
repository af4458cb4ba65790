package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
)

// errDismissed says that the server has asked for the connection to end, and has not taken the request.
var errDismissed = errors.New("the server has said to use a new connection")

// A transport is one connection of one protocol. Unlike http.Transport, it never redials or repeats a request.
type transport interface {
	http.RoundTripper
	io.Closer
}

// A connection takes one request at a time.
type connection struct {
	transport
	client
	flow flow
}

// connect resolves the site's name, and connects to what the edge answers.
func (c client) connect(ctx context.Context) (*connection, error) {
	address, err := c.resolve(ctx)
	if err != nil {
		return nil, err
	}
	return c.connectTo(ctx, address)
}

func (c client) connectTo(ctx context.Context, address netip.Addr) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	mode, open := forwarding.TCP, c.openHTTP1
	switch c.protocol {
	case 2:
		open = c.openHTTP2
	case 3:
		mode, open = forwarding.QUIC, c.openHTTP3
	}
	f := c.network.flows.open(mode, c.address, netip.AddrPortFrom(address, 443))
	t, err := open(ctx, f)
	if err != nil {
		return nil, c.fail(f, f.opened, fmt.Sprint("connect for HTTP/", c.protocol), err)
	}
	return &connection{t, c, f}, nil
}

// fetch makes a request, which is a POST if it has a body, and reads the whole response.
func (c *connection) fetch(ctx context.Context, target, body string) (status int, answer string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.host+target, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header = http.Header{"User-Agent": {c.agent}, "Accept": {"*/*"}}
	if body != "" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	var text strings.Builder
	_, err = io.Copy(&text, io.LimitReader(response.Body, 2*filmSize))
	return response.StatusCode, text.String(), err
}

// load fails unless the answer is, byte for byte, what the origin has for the path.
func (c *connection) load(ctx context.Context, path string) error {
	began, origin := time.Now(), c.network.origin
	order, oldest := "", origin.purged.Load()
	if strings.HasPrefix(path, orderPath) {
		order = "basket=" + strings.TrimPrefix(path, orderPath)
	}
	status, answer, err := c.fetch(ctx, path, order)
	if err == nil && (status != http.StatusOK || !isRight(path, order, answer, oldest, origin.edition.Load())) {
		err = fmt.Errorf("%w: status %d with %d bytes, starting %.40q", errWrongAnswer, status, len(answer), answer)
	}
	if err != nil {
		return c.fail(c.flow, began, fmt.Sprintf("%s over HTTP/%d", path, c.protocol), err)
	}
	return nil
}

// isRight allows any edition of the prices from the oldest that had not been purged when the request began.
func isRight(path, order, answer string, oldest, newest int64) bool {
	switch {
	case order != "":
		return answer == order
	case path != pricesPath:
		return answer == page(path, 0)
	}
	for edition := oldest; edition <= newest; edition++ {
		if answer == page(path, edition) {
			return true
		}
	}
	return false
}

// greeting is a connection's first request. It names the flow, so the access logs tell which node holds it.
func greeting(f flow) string { return fmt.Sprint(accountPath, "flow-", f.serial) }

// fetchFrom makes one request at a node's own address, past the balancers.
func (n *network) fetchFrom(ctx context.Context, from *node, host, path string) (status int, answer string, err error) {
	c := n.client(from.dc, 0)
	c.host = host
	conn, err := c.connectTo(ctx, from.IPv4)
	if err != nil {
		return 0, "", err
	}
	defer conn.Close()
	return conn.fetch(ctx, path, "")
}
