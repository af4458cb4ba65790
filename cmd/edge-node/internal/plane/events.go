package plane

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Event is a line of a command's answer. The last has Done set.
type Event struct {
	Line  string `json:"line,omitempty"`
	Done  bool   `json:"done,omitempty"`
	Error string `json:"error,omitempty"`
}

func query[T any](get func() (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		value, err := get()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // fails only if the caller has left
	}
}

func command[T any](maxBytes int64, run func(context.Context, T, func(string)) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request T
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBytes)).Decode(&request); err != nil {
			http.Error(w, "reading the command: "+err.Error(), http.StatusBadRequest)
			return
		}
		stream(w, func(say func(string)) error { return run(r.Context(), request, say) })
	}
}

// stream answers with events. A caller that has left does not stop the command.
func stream(w http.ResponseWriter, run func(say func(string)) error) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	out, flush := json.NewEncoder(w), http.NewResponseController(w).Flush
	_ = flush()
	last := Event{Done: true}
	if err := run(func(line string) { _, _ = out.Encode(Event{Line: line}), flush() }); err != nil {
		last.Error = strings.ReplaceAll(err.Error(), "rollout: ", "")
	}
	_ = out.Encode(last)
}

// ReadEvents passes on the lines of an answer, and returns the command's result.
func ReadEvents(answer io.Reader, say func(string)) error {
	for in := json.NewDecoder(answer); ; {
		var event Event
		switch err := in.Decode(&event); {
		case err != nil:
			return fmt.Errorf(`the answer broke off, so see "edge-node rollout" for what became of the command: %w`, err)
		case event.Error != "":
			return errors.New(event.Error)
		case event.Done:
			return nil
		}
		say(event.Line)
	}
}

func tellRoot[T any](ctx context.Context, t *term, path string, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+t.tree.rootName()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := t.tree.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the root cannot be reached: %w", err)
	}
	defer response.Body.Close()
	answer := io.LimitReader(response.Body, 4<<10)
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(answer)
		return fmt.Errorf("the root refused: %s", bytes.TrimSpace(reason))
	}
	return ReadEvents(answer, func(string) {})
}
