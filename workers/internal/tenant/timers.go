package tenant

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

const (
	maxTimers = 10_000
	maxDelay  = 100 * 365 * 24 * time.Hour
)

type timer struct {
	id    int64
	due   time.Time
	owner *exchange
}

// startTimer counts from the script's clock, and firing sets that clock to the due time and no
// further. So a timer tells a script nothing about how long it computed.
func (t *tenant) startTimer(x *exchange, milliseconds int64) (int64, error) {
	if len(t.timers) >= maxTimers {
		return 0, fmt.Errorf("too many timers: the limit is %d", maxTimers)
	}
	t.lastCall++
	due := t.now.Add(time.Duration(min(max(milliseconds, 0), maxDelay.Milliseconds())) * time.Millisecond)
	place := sort.Search(len(t.timers), func(i int) bool { return t.timers[i].due.After(due) })
	t.timers = slices.Insert(t.timers, place, timer{t.lastCall, due, x})
	x.pending = append(x.pending, t.lastCall)
	return t.lastCall, nil
}

func (t *tenant) stopTimer(id int64) {
	if i := slices.IndexFunc(t.timers, func(tm timer) bool { return tm.id == id }); i >= 0 {
		t.forgetCall(t.timers[i].owner, id)
		t.timers = slices.Delete(t.timers, i, i+1)
	}
}

// fireTimer reports whether one was due.
func (t *tenant) fireTimer() bool {
	if t.realm == nil || len(t.timers) == 0 || time.Until(t.timers[0].due) > 0 {
		return false
	}
	first := t.timers[0]
	t.stopTimer(first.id)
	t.advanceClock(first.due)
	t.turn(first.owner, func() error { return t.call(t.core.settle, engine.Number(first.id), engine.Number(replied)) })
	return true
}

func (t *tenant) setAlarm() {
	switch {
	case len(t.timers) == 0:
	case t.alarm == nil:
		t.alarm = time.AfterFunc(time.Until(t.timers[0].due), t.inbox.wake)
	default:
		t.alarm.Reset(time.Until(t.timers[0].due))
	}
}
