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

// load makes a realm and runs the script's top level in it.
func (t *tenant) load() (err error) {
	vm, err := engine.New(t.spec.Memory, t.spec.StackDepth)
	if err != nil {
		return t.limitError(err, 0, 0)
	}
	t.realm = &realm{vm: vm, exchanges: map[int64]*exchange{}, calls: map[int64]*exchange{}}
	t.sandbox.watchdog.add(vm)
	defer func() {
		if err != nil {
			t.closeRealm()
		}
	}()
	vm.Rejected, vm.OwnerChanged = t.noteRejection, t.chargeOwner
	t.advanceClock(time.Now())

	var (
		core   engine.Value
		module engine.Module
	)
	if err := t.watched(parseTime+time.Duration(len(t.source))*parseTimePerByte, func() (err error) {
		if core, err = t.startCore(); err == nil {
			module, err = vm.CompileModule(t.spec.File, t.source)
		}
		return err
	}); err != nil {
		return err
	}
	return t.watched(max(t.spec.CPUTime, minTopLevelTime), func() error {
		exports, err := vm.RunModule(module)
		if err != nil {
			return err
		}
		if _, err = vm.Call(vm.Get(core, "start"), exports, vm.NewStrings(t.spec.Env), vm.NewStrings(t.spec.KV)); err != nil {
			return err
		}
		return t.runJobs()
	})
}

func (t *tenant) startCore() (engine.Value, error) {
	part, err := t.loadPart("core")
	if err != nil {
		return part, err
	}
	core, err := t.vm.Call(part, t.newHost())
	if err == nil {
		t.core.begin, t.core.answer, t.core.settle = t.vm.Get(core, "begin"), t.vm.Get(core, "answer"), t.vm.Get(core, "settle")
	}
	return core, err
}

func (t *tenant) closeRealm() {
	if t.alarm != nil {
		t.alarm.Stop()
	}
	if t.realm != nil {
		t.sandbox.watchdog.remove(t.vm)
		t.vm.Close()
		t.realm = nil
	}
}
