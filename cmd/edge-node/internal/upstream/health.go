package upstream

import (
	"fmt"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// maxDoublings of the time for which an origin is ejected, if it fails again each time that it is back.
const maxDoublings = 3

// State says whether an origin gets requests.
type State string

// An Unhealthy origin has failed its checks, and an Ejected one has failed visitors' requests.
const (
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
	Ejected   State = "ejected"
)

// health is what is known of an origin. It passes from each version of a site to the next.
type health struct {
	active                        int
	requests, failures, ejections uint64

	wasChecked, isDown bool
	contrary           int // checks in a row that dispute isDown
	checkFault         string

	failing      int // requests in a row
	relapses     int
	ejectedUntil time.Time
	lastFault    string
}

func (h *health) state(now time.Time) State {
	switch {
	case h.isDown:
		return Unhealthy
	case now.Before(h.ejectedUntil):
		return Ejected
	}
	return Healthy
}

// noteCheck takes "" for a pass, and reports whether the verdict changed. The first check needs no others.
func (h *health) noteCheck(fault string, c *Check) bool {
	needed := c.UnhealthyAfter
	if fault == "" {
		needed = c.HealthyAfter
	} else {
		h.checkFault = fault
	}
	if !h.wasChecked {
		h.wasChecked, needed = true, 1
	}
	if h.contrary++; h.isDown == (fault != "") {
		h.contrary = 0
	}
	if h.contrary < needed {
		return false
	}
	h.isDown, h.contrary = !h.isDown, 0
	return true
}

// noteAnswer counts only the statuses by which a server says that it cannot serve. A 500 is likelier one page's bug.
func (b *Balancer) noteAnswer(m *member, p page, status int) {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		b.notePageFailure(m, p, fmt.Sprint("status ", status), now)
	} else if m.state(now) != Ejected { // or a straggler would pardon it
		m.failing, m.relapses = 0, 0
		b.pages.noteServed(p, m)
	}
}

// notePageFailure is for a request that reached the origin, where the page may be what is broken. It needs the lock.
func (b *Balancer) notePageFailure(m *member, p page, fault string, now time.Time) {
	if b.pages.noteFailed(p, m, b.healthy(now)) {
		b.noteFailure(m, fault, true, now)
	} else {
		m.failures++
	}
}

// noteFailure needs the lock.
func (b *Balancer) noteFailure(m *member, fault string, wasSent bool, now time.Time) {
	m.failures++
	m.failing++
	m.lastFault = fault
	if b.opts.EjectAfter == Off || m.failing < b.opts.EjectAfter || m.state(now) != Healthy || b.healthy(now).size() <= b.fewestLeft(wasSent) {
		return
	}
	length := b.opts.EjectFor << min(m.relapses, maxDoublings)
	m.ejectedUntil = now.Add(length)
	m.relapses++
	m.ejections++
	b.opts.Logger.Warn("an origin is ejected", "origin", m.url, "for", length, "error", fault)
}

// fewestLeft is how many healthy origins ejection must leave. A request that was sent may itself be
// what fails, and any visitor can vary it, so where there is a check it decides on the other half.
func (b *Balancer) fewestLeft(wasSent bool) int {
	if wasSent && b.opts.Check.Path != "" {
		return (len(b.members) + 1) / 2
	}
	return 1
}

func describe(failure *origin.Failure) string {
	if failure.Err == nil {
		return string(failure.Cause)
	}
	return fmt.Sprintf("%s: %.200s", failure.Cause, failure.Err)
}
