package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
)

const (
	// PurgePath takes a caching.Purge as JSON, and answers with a caching.PurgeResult.
	PurgePath    = "/v1/purge"
	maxPurgeSize = 4 << 20
)

// PurgeHandler purges the cache. siteOf returns the name of a host's site, or "".
func PurgeHandler(cache *caching.Cache, path *plane.Plane, siteOf func(host string) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p caching.Purge
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxPurgeSize))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&p); err != nil {
			http.Error(w, "reading the purge: "+err.Error(), http.StatusBadRequest)
			return
		}
		parts, err := cache.Divide(p, siteOf)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush() // the rest may take longer than the caller waits for a head
		_ = json.NewEncoder(w).Encode(path.Purge(r.Context(), parts))
	})
}

// Purge asks the node that holds dataDir to purge, and waits for the result.
func Purge(ctx context.Context, dataDir string, p caching.Purge) (result caching.PurgeResult, err error) {
	body, err := json.Marshal(p)
	if err != nil {
		return result, err
	}
	response, err := call(ctx, dataDir, http.MethodPost, PurgePath, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxStatusSize)).Decode(&result); err != nil {
		return result, fmt.Errorf("the node did not say how far the purge got, so repeat it: %w", err)
	}
	return result, nil
}
