package tenant

import (
	"runtime"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// A meter charges the CPU time of a run to the requests that it works for.
type meter struct {
	run   *run
	payer *exchange // nil at the top level
	since time.Duration
}

// watched runs work under the watchdog, with a budget of CPU time.
func (t *tenant) watched(budget time.Duration, work func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r := &run{tenant: t, vm: t.vm, clock: currentThreadClock()}
	t.meter = meter{run: r, since: r.clock.total()}
	r.deadline.Store(int64(t.meter.since + budget))
	t.sandbox.watchdog.begin(r)
	defer func() {
		verdict := t.sandbox.watchdog.end(r)
		if err == nil && verdict != 0 {
			err = engine.ErrInterrupted // just as it finished
		}
		t.meter.charge()
		err = t.limitError(err, verdict, budget)
	}()
	return work()
}

func (m *meter) charge() {
	if m.payer != nil {
		now := m.run.clock.total()
		m.payer.cpu += now - m.since
		m.since = now
	}
}

// chargeOwner makes the owner pay from here on. For a request that has ended, the last payer goes on paying.
func (t *tenant) chargeOwner(owner engine.Owner) {
	m, x := &t.meter, t.exchanges[int64(owner)]
	if x == nil || x == m.payer || t.vm.Stopped() != nil {
		return
	}
	m.charge()
	m.payer = x
	m.run.deadline.Store(int64(m.since + t.spec.CPUTime - x.cpu))
	if x.cpu > t.spec.CPUTime { // many short runs add up without the watchdog ever seeing one
		t.vm.Interrupt()
	}
}
