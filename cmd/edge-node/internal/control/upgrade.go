package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
)

const (
	// UpgradePath is the route that replaces the node's process. It is only on the control socket.
	UpgradePath = "/v1/upgrade"

	maxBinaryPath = 4096
	maxResultSize = 1 << 20
	// handOverTime is allowed on top of the timeout, for the node to release its parts and take them back.
	handOverTime = 2 * time.Minute
)

// UpgradeRequest says what to start.
type UpgradeRequest struct {
	// Binary is an absolute path, or empty for the one that the node was started from.
	Binary string
	// Timeout is how long the successor may take to be ready.
	Timeout time.Duration
}

// Check returns what is wrong with the request.
func (r UpgradeRequest) Check() error {
	switch {
	case r.Timeout <= 0 || r.Timeout > handover.MaxTimeout:
		return fmt.Errorf("the timeout must be above zero and at most %v", handover.MaxTimeout)
	case r.Binary != "" && !filepath.IsAbs(r.Binary) || len(r.Binary) > maxBinaryPath:
		return fmt.Errorf("the binary's path must be absolute, and have at most %d bytes", maxBinaryPath)
	}
	return nil
}

// Upgraded describes an upgrade that succeeded.
type Upgraded struct {
	Binary      string `json:"binary"`
	PID         int    `json:"pid"`
	PreviousPID int    `json:"previous_pid"`
}

type upgradeResult struct {
	Upgraded
	Error string `json:"error,omitempty"`
}

// UpgradeHandler runs an upgrade to its end, even if the caller leaves. It returns once the result is sent.
func UpgradeHandler(upgrade func(UpgradeRequest) (Upgraded, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := UpgradeRequest{Binary: r.FormValue("binary")}
		request.Timeout, _ = time.ParseDuration(r.FormValue("timeout")) // Check refuses the zero
		if err := request.Check(); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// Writing fails only if the caller has left.
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		upgraded, err := upgrade(request)
		result := upgradeResult{Upgraded: upgraded}
		if err != nil {
			result.Error = err.Error()
		}
		_ = json.NewEncoder(w).Encode(result)
		_ = http.NewResponseController(w).Flush()
	})
}

// Upgrade has the node that holds dataDir replace its process, and waits for the result.
func Upgrade(ctx context.Context, dataDir string, r UpgradeRequest) (Upgraded, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout+handOverTime)
	defer cancel()
	query := url.Values{"binary": {r.Binary}, "timeout": {r.Timeout.String()}}
	response, err := call(ctx, dataDir, http.MethodPost, UpgradePath+"?"+query.Encode(), nil)
	if err != nil {
		return Upgraded{}, err
	}
	defer response.Body.Close()
	var result upgradeResult
	if err := json.NewDecoder(io.LimitReader(response.Body, maxResultSize)).Decode(&result); err != nil {
		return Upgraded{}, fmt.Errorf("the node gave no result (%w): see \"edge-node status\" and its log", err)
	}
	if result.Error != "" {
		return Upgraded{}, errors.New(result.Error)
	}
	return result.Upgraded, nil
}
