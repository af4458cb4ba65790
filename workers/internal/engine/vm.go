// Package engine is QuickJS with what a sandbox needs of it: a heap of its own for each script,
// a way to stop one, and promise jobs that remember which request they belong to.
//
// It calls QuickJS's C interface as translated to Go, because the higher-level binding can neither
// pass bytes nor free a heap that a script has left in disorder.
package engine

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"
)

// Errors after which a VM is good only for Close.
var (
	ErrOutOfMemory = errors.New("out of memory")
	ErrInterrupted = errors.New("interrupted")
)

// A VM is one QuickJS runtime. Only Interrupt and Size may be called while it runs.
type VM struct {
	// Rejected, if set, hears of each promise that is rejected with no handler, and again with
	// handled set if it gets one later.
	Rejected func(promise, reason Value, handled bool)
	// OwnerChanged, if set, hears when code begins to run for another owner.
	OwnerChanged func(Owner)

	tls              *libc.TLS
	runtime, context uintptr
	heap             heap
	limit            int64
	exhausted        bool
	interrupted      atomic.Bool
	closing          sync.Mutex
	functions        []Function
	jobs             jobs
}

// QuickJS calls back with nothing but its thread state, of which each VM has one.
var vms sync.Map

func vmOf(tls *libc.TLS) *VM {
	vm, _ := vms.Load(tls)
	return vm.(*VM)
}

// at reads QuickJS's memory, which the Go collector does not manage.
func at[T any](address uintptr) *T { return (*T)(unsafe.Add(nil, address)) }

func bytesAt(address uintptr, size int) []byte { return unsafe.Slice(at[byte](address), size) }

// pointerTo gives a top-level function in the form that translated C calls.
func pointerTo[F any](function F) uintptr { return *(*uintptr)(unsafe.Pointer(&function)) }

// New returns a VM with the language's own globals and no others.
func New(memoryLimit int64, stackDepth int) (*VM, error) {
	vm := &VM{tls: libc.NewTLS(), limit: memoryLimit, heap: heap{large: map[uintptr]int64{}, pages: map[uintptr]pageUse{}}}
	vms.Store(vm.tls, vm)
	if vm.runtime = vm.newRuntime(); vm.runtime != 0 {
		vm.SetLimits(memoryLimit, stackDepth)
		vm.context = qjs.XJS_NewContext(vm.tls, vm.runtime)
	}
	if vm.context == 0 || vm.exhausted {
		vm.Close()
		return nil, ErrOutOfMemory
	}
	// QuickJS seeds Math.random with the time, which a script could then work out.
	var seed [8]byte
	_, _ = rand.Read(seed[:]) // never fails
	at[qjs.TJSContext](vm.context).Frandom_state = binary.LittleEndian.Uint64(seed[:]) | 1
	qjs.XJS_SetInterruptHandler(vm.tls, vm.runtime, pointerTo(shouldStop), 0)
	qjs.XJS_SetHostPromiseRejectionTracker(vm.tls, vm.runtime, pointerTo(trackRejection), 0)
	qjs.XJS_SetModuleLoaderFunc(vm.tls, vm.runtime, 0, pointerTo(refuseImport), 0)
	vm.watchPromises()
	return vm, nil
}

// SetLimits replaces those given to New.
func (vm *VM) SetLimits(memoryLimit int64, stackDepth int) {
	vm.limit = memoryLimit
	qjs.XJS_SetMaxStackSize(vm.tls, vm.runtime, qjs.Tsize_t(stackDepth))
}

// Close unmaps the heap whole. No finalizer runs, so the state of the heap does not matter.
func (vm *VM) Close() {
	vm.closing.Lock()
	defer vm.closing.Unlock()
	vms.Delete(vm.tls)
	vm.context = 0
	_ = vm.heap.allocator.Close()
	func() {
		defer func() { _ = recover() }() // it objects if a crash left frames on its stack
		vm.tls.Close()
	}()
}

// Interrupt stops the script for good at its next jump or call. A loop inside a builtin has neither.
// The script may be in the way of one call, so a caller should repeat it until the script stops.
func (vm *VM) Interrupt() {
	vm.interrupted.Store(true)
	vm.closing.Lock()
	defer vm.closing.Unlock()
	if vm.context != 0 {
		vm.pollSoon()
	}
}

// QuickJS polls every 10,000 jumps, which is too seldom if each round calls a slow builtin.
func (vm *VM) pollSoon() { atomic.StoreInt32(&at[qjs.TJSContext](vm.context).Finterrupt_counter, 0) }

// Stopped returns why the script may not go on.
func (vm *VM) Stopped() error {
	switch {
	case vm.exhausted:
		return ErrOutOfMemory
	case vm.interrupted.Load():
		return ErrInterrupted
	}
	return nil
}

func shouldStop(tls *libc.TLS, _, _ uintptr) int32 {
	vm := vmOf(tls)
	if vm.Stopped() == nil {
		return 0
	}
	vm.pollSoon() // a promise's executor swallows even this error
	return 1
}

func trackRejection(tls *libc.TLS, _ uintptr, promise, reason qjs.TJSValue, handled int32, _ uintptr) {
	if vm := vmOf(tls); vm.Rejected != nil {
		vm.Rejected(Value(promise), Value(reason), handled != 0)
	}
}
