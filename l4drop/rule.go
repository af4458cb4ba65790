package l4drop

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/foreshore-go/foreshore/fingerprint"
)

const (
	maxRules = 1 << 16
	maxID    = 128
	maxRate  = 10_000_000
	// burst is how much of its rate a limit saves up. It equals BURST_NS in bpf/src/l4drop.c.
	burst = 100 * time.Millisecond
)

// Action is what a rule does to the packets it matches. Its zero value is invalid.
type Action uint8

const (
	// Drop discards the packet.
	Drop Action = iota + 1
	// RateLimit passes [Rule.Rate] packets a second, and drops the rest.
	RateLimit
	// Allow passes the packet, so that no later rule sees it.
	Allow
	// Count only counts the packet, which goes on to the later rules.
	Count
)

var actionNames = [...]string{Drop: "drop", RateLimit: "rate-limit", Allow: "allow", Count: "count"}

func (a Action) valid() bool { return a >= Drop && a <= Count }

// String returns "drop", "rate-limit", "allow" or "count".
func (a Action) String() string {
	if !a.valid() {
		return "Action(" + strconv.Itoa(int(a)) + ")"
	}
	return actionNames[a]
}

// MarshalText implements [encoding.TextMarshaler].
func (a Action) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It reads the names in any letter case.
func (a *Action) UnmarshalText(text []byte) error {
	for action := Drop; action <= Count; action++ {
		if strings.EqualFold(string(text), action.String()) {
			*a = action
			return nil
		}
	}
	return fmt.Errorf("l4drop: unknown action %.40q: use drop, rate-limit, allow or count", text)
}

// Rule acts on the packets that satisfy all of Match, Sources and Destinations. At least one
// of the three must be set.
type Rule struct {
	// ID names the rule in errors and counters. It is unique, printable and at most 128 bytes.
	ID    string
	Match fingerprint.Fingerprint
	// Sources and Destinations, unless nil, hold the addresses that the rule applies to.
	Sources, Destinations *AddressList
	Action                Action
	// Rate is the packets a second that a RateLimit passes, over all CPUs and all senders:
	// from 1 to 10 million. After a lull it passes a tenth of a second's worth at once.
	Rate int
	// Expires, unless zero, is when the rule stops matching. The kernel enforces it, so it
	// holds even if this process has died.
	Expires time.Time
	// SpareEstablished makes the rule skip the packets of established connections, as
	// bpf.Sample defines them. It costs a socket lookup for each packet that otherwise matches.
	SpareEstablished bool
}

func (r *Rule) validate() error {
	switch {
	case r.ID == "":
		return errors.New("it has no ID")
	case len(r.ID) > maxID || !utf8.ValidString(r.ID) || strings.ContainsFunc(r.ID, func(c rune) bool { return !unicode.IsPrint(c) }):
		return fmt.Errorf("its ID must be printable text of at most %d bytes", maxID)
	case r.Match.IsZero() && r.Sources == nil && r.Destinations == nil:
		return errors.New("its fingerprint is empty: set Match, Sources or Destinations")
	case !r.Action.valid():
		return errors.New("it has no action: use drop, rate-limit, allow or count")
	case r.Action == RateLimit && (r.Rate < 1 || r.Rate > maxRate):
		return fmt.Errorf("its rate is %d, and a rate limit needs one from 1 to %d packets a second", r.Rate, maxRate)
	case r.Action != RateLimit && r.Rate != 0:
		return fmt.Errorf("it has a rate but its action is %v: remove the rate, or use rate-limit", r.Action)
	}
	return nil
}

// interval returns the time between the packets that a limit passes, or zero for another action.
func (r *Rule) interval() time.Duration {
	if r.Rate == 0 {
		return 0
	}
	return (time.Second + time.Duration(r.Rate) - 1) / time.Duration(r.Rate)
}

// Stats are the counters of a [Filter] or an [Evaluator].
type Stats struct {
	// Rules are in the order in which they apply.
	Rules []RuleStats
}

// RuleStats counts the packets that one rule has acted on. The counts survive a change of
// rules for as long as a rule with that ID stays.
type RuleStats struct {
	ID string
	// Packets is the number that matched, and Bytes the sum of their IP lengths.
	Packets, Bytes uint64
	// Dropped is the number of those that were dropped.
	Dropped uint64
}
