package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
)

// Query returns the JSON at a route of the node that holds dataDir.
func Query[T any](ctx context.Context, dataDir, route string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	response, err := call(ctx, dataDir, http.MethodGet, route, nil)
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxStatusSize)).Decode(&value); err != nil {
		return value, fmt.Errorf("reading the node's answer: %w", err)
	}
	return value, nil
}

// ChangeTo returns what makes a bundle's sites of the stable version's.
func ChangeTo(ctx context.Context, dataDir string, bundle *config.Bundle) (version.Change, error) {
	stable, err := Query[plane.Stable](ctx, dataDir, plane.StablePath)
	if err != nil {
		return version.Change{}, err
	}
	current, err := version.Decode(stable.Manifest)
	if err != nil {
		return version.Change{}, err
	}
	return version.ChangeTo(bundle, stable.Hash, current)
}

// Command sends a request to a route of package plane, and passes on the answer's lines until it is done.
func Command[T any](ctx context.Context, dataDir, route string, request T, say func(string)) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return Upload(ctx, dataDir, route, bytes.NewReader(body), say)
}

// Upload is Command with a body that is not JSON.
func Upload(ctx context.Context, dataDir, route string, body io.Reader, say func(string)) error {
	response, err := call(ctx, dataDir, http.MethodPost, route, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return plane.ReadEvents(response.Body, say)
}

// Download copies what is at a route.
func Download(ctx context.Context, dataDir, route string, out io.Writer) error {
	response, err := call(ctx, dataDir, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(out, response.Body)
	return err
}
