package site

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/internal/clientip"
	"github.com/foreshore-go/foreshore/waf"
)

const keptEvents, maxEventText = 128, 200

// FirewallEvent is a rule that blocked or logged a request. It has no more of the request than the logs do.
type FirewallEvent struct {
	Time      time.Time  `json:"time"`
	Site      string     `json:"site"`
	Client    netip.Addr `json:"client"`
	Method    string     `json:"method"`
	Path      string     `json:"path"`
	UserAgent string     `json:"user_agent"`
	Rule      string     `json:"rule"`
	Action    waf.Action `json:"action"`
	Simulated bool       `json:"simulated"`
	Score     int        `json:"score"`
	Message   string     `json:"message"`
	Field     string     `json:"field"`
	Value     string     `json:"value"`
}

func newFirewallEvent(site string, trusted clientip.Trusted, r *http.Request, e *waf.Event) FirewallEvent {
	return FirewallEvent{
		Time: time.Now(), Site: site, Client: trusted.Client(r), Method: excerpt(r.Method), Path: excerpt(pathWithoutSecrets(r)), UserAgent: excerpt(r.UserAgent()),
		Rule: e.Rule, Action: e.Action, Simulated: e.Simulated, Score: e.Score, Message: excerpt(e.Message), Field: excerpt(e.Field), Value: excerpt(e.Value),
	}
}

// excerpt copies the start of a client's text, so that the request's buffers are not kept. All but
// printable ASCII becomes %XX, since marks that turn the direction of writing can disguise a path.
func excerpt(text string) string {
	const hex, ellipsis = "0123456789ABCDEF", "…"
	text, isCut := strings.CutSuffix(text, ellipsis) // as the firewall ends what it has cut
	var out strings.Builder
	out.Grow(min(len(text), maxEventText))
	for i := range len(text) {
		if out.Len() >= maxEventText {
			isCut = true
			break
		}
		if c := text[i]; c < ' ' || c > '~' {
			out.Write([]byte{'%', hex[c>>4], hex[c&15]})
		} else {
			out.WriteByte(c)
		}
	}
	if isCut {
		out.WriteString(ellipsis)
	}
	return out.String()
}

// recentEvents keeps the last events of all sites.
type recentEvents struct {
	mu     sync.Mutex
	events [keptEvents]FirewallEvent
	added  uint64
}

func (r *recentEvents) add(e FirewallEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events[r.added%keptEvents] = e
	r.added++
}

// FirewallEvents returns the last events, the newest first. A site adds them no faster than it may log them.
func (rt *Router) FirewallEvents() []FirewallEvent {
	r := rt.opts.events
	r.mu.Lock()
	defer r.mu.Unlock()
	events := make([]FirewallEvent, min(r.added, keptEvents))
	for i := range events {
		events[i] = r.events[(r.added-1-uint64(i))%keptEvents]
	}
	return events
}
