package tenant

import (
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// The parser cannot be interrupted, so it gets time enough for any honest script of its size.
const (
	parseTime        = time.Second
	parseTimePerByte = 2 * time.Microsecond
	minTopLevelTime  = time.Second
)

// The limits of a realm while it holds only the prelude.
const blankMemory, blankStackDepth = 16 << 20, 1000

// keepBlank has one tenant ready at all times, which lacks only its script. That is half of a cold start.
func (s *sandbox) keepBlank() {
	for {
		t := &tenant{sandbox: s}
		if t.openRealm() != nil {
			return // each load will then report it
		}
		s.blank <- t
	}
}

func (t *tenant) openRealm() error {
	vm, err := engine.New(blankMemory, blankStackDepth)
	if err != nil {
		return err
	}
	t.realm = &realm{vm: vm, exchanges: map[int64]*exchange{}, calls: map[int64]*exchange{}}
	t.sandbox.watchdog.add(vm)
	vm.Rejected, vm.OwnerChanged = t.noteRejection, t.chargeOwner
	core, err := t.loadPart("core")
	if err == nil {
		core, err = vm.Call(core, t.newHost())
	}
	if err != nil {
		t.closeRealm()
		return err
	}
	t.core = entries{vm.Get(core, "start"), vm.Get(core, "begin"), vm.Get(core, "answer"), vm.Get(core, "settle")}
	return nil
}

// load runs the script's top level in a new realm.
func (t *tenant) load() (err error) {
	if t.realm == nil {
		if err := t.openRealm(); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil {
			t.closeRealm()
		}
	}()
	vm := t.vm
	vm.SetLimits(t.spec.Memory, t.spec.StackDepth)
	t.advanceClock(time.Now())

	var module engine.Module
	if err := t.watched(parseTime+time.Duration(len(t.source))*parseTimePerByte, func() (err error) {
		module, err = vm.CompileModule(t.spec.File, t.source)
		return err
	}); err != nil {
		return err
	}
	return t.watched(max(t.spec.CPUTime, minTopLevelTime), func() error {
		exports, err := vm.RunModule(module)
		if err != nil {
			return err
		}
		if _, err = vm.Call(t.core.start, exports, vm.NewStrings(t.spec.Env), vm.NewStrings(t.spec.KV)); err != nil {
			return err
		}
		return t.runJobs()
	})
}

func (t *tenant) closeRealm() {
	if t.alarm != nil {
		t.alarm.Stop()
	}
	if t.realm != nil {
		t.vm.Close()
		t.sandbox.watchdog.remove(t.vm) // only now, or its pages would be held against a neighbour
		t.realm = nil
		t.toldSize.Store(0)
	}
}
