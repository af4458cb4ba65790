package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

const (
	answerTimeout = 10 * time.Second
	maxErrorSize  = 4096
	maxStatusSize = 64 << 20
)

// call asks the node that holds dataDir, and leaves the response for the caller to read and
// close. An empty dataDir means the default one. A refusal's text becomes the error.
func call(ctx context.Context, dataDir, method, route string, body io.Reader) (*http.Response, error) {
	dataDir, err := datadir.Resolve(dataDir)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://edge-node"+route, body)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:           func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, dataDir) },
		DisableKeepAlives:     true,
		ResponseHeaderTimeout: answerTimeout,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize))
		return nil, fmt.Errorf("the node refused: %s", strings.TrimSpace(string(reason)))
	}
	return response, nil
}

func dial(ctx context.Context, dataDir string) (conn net.Conn, err error) {
	address, release, err := socketAddress(filepath.Join(dataDir, socketName))
	if err == nil {
		defer release()
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
	}
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("the node in %s belongs to another user: run this command as that user", dataDir)
	case err != nil:
		return nil, fmt.Errorf("no node is running in %s: start one with \"edge-node serve\", or name its --data-dir (%w)", dataDir, err)
	}
	return conn, nil
}

// FetchStatus returns the status of the node that holds dataDir.
func FetchStatus(ctx context.Context, dataDir string) (Status, error) {
	return Query[Status](ctx, dataDir, StatusPath)
}
