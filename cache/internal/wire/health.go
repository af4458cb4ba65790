package wire

import (
	"sync"
	"time"
)

const (
	// rest is how long a peer that failed is left alone.
	rest       = 5 * time.Second
	maxResting = 4096
)

// Health keeps requests from waiting on a peer that has just failed. Its zero value is ready.
type Health struct {
	mu      sync.RWMutex
	resting map[string]time.Time
}

// Resting reports whether the peer is to be left alone.
func (h *Health) Resting(url string, now time.Time) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return now.Before(h.resting[url])
}

// Admit reports whether a request may go to the peer. After a rest, only one may until it succeeds.
func (h *Health) Admit(url string, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	until, failed := h.resting[url]
	if now.Before(until) {
		return false
	}
	if failed {
		h.resting[url] = now.Add(rest)
	}
	return true
}

// Succeeded ends the peer's rest.
func (h *Health) Succeeded(url string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.resting, url)
}

// Failed starts a rest, and reports whether the peer was well until now.
func (h *Health) Failed(url string, now time.Time) (first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.resting == nil || len(h.resting) >= maxResting {
		h.resting = map[string]time.Time{}
	}
	_, known := h.resting[url]
	h.resting[url] = now.Add(rest)
	return !known
}
