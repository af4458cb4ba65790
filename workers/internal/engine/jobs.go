package engine

import (
	"unsafe"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"
)

// An Owner is the request for which code runs. Code after an await, or in a then, runs for the
// owner that began to wait, even if another settles the promise. Without that, a promise that two
// requests share would let one fetch in the name of the other's visitor.
type Owner int64

// QuickJS has no hook for this. But it reads a promise's constructor just before anything waits for
// it, and runs jobs in the order in which it queued them.
type jobs struct {
	owner     Owner
	queue     []Owner // of the jobs up to lastKnown
	lastKnown uintptr
	promise   Value // the class
	watched   []watch
	waiters   map[uintptr]*waiter // by each of its functions
	owned     map[Owner]map[*waiter]struct{}
}

// A watch is a pending promise that the running job may have begun to wait for.
type watch struct {
	promise Value
	last    [2]uintptr // of its reactions to fulfilment and to rejection, before that
}

// A waiter is a pair of reactions, each known by a function that is made for it alone.
type waiter struct {
	owner     Owner
	functions [2]Value
}

// Owner returns the owner of the running code.
func (vm *VM) Owner() Owner { return vm.jobs.owner }

// SetOwner sets the owner of the calls that follow. No jobs may be waiting.
func (vm *VM) SetOwner(owner Owner) { vm.jobs.owner = owner }

// Forget drops an owner. What still waits for it will run for whoever settles the promise.
func (vm *VM) Forget(owner Owner) {
	for w := range vm.jobs.owned[owner] {
		vm.dropWaiter(w)
	}
	delete(vm.jobs.owned, owner)
}

func (vm *VM) watchPromises() {
	vm.jobs.waiters, vm.jobs.owned = map[uintptr]*waiter{}, map[Owner]map[*waiter]struct{}{}
	global := Value(qjs.XJS_GetGlobalObject(vm.tls, vm.context))
	defer vm.Free(global)
	vm.jobs.promise = vm.Get(global, "Promise")
	prototype := vm.Get(vm.jobs.promise, "prototype")
	defer vm.Free(prototype)
	vm.withCopy("constructor", func(name uintptr) qjs.TJSValue {
		getter := qjs.XJS_NewCFunction2(vm.tls, vm.context, pointerTo(getConstructor), name, 0, qjs.EJS_CFUNC_generic, 0)
		setter := qjs.XJS_NewCFunction2(vm.tls, vm.context, pointerTo(setConstructor), name, 1, qjs.EJS_CFUNC_generic, 0)
		qjs.XJS_DefinePropertyGetSet(vm.tls, vm.context, prototype.raw(), qjs.EJS_ATOM_constructor, getter, setter, qjs.MJS_PROP_CONFIGURABLE)
		return Undefined.raw()
	})
}

// setConstructor does what assigning over an inherited value would.
func setConstructor(tls *libc.TLS, context uintptr, this qjs.TJSValue, _ int32, args uintptr) qjs.TJSValue {
	value := qjs.XDupValue(tls, context, *at[qjs.TJSValue](args))
	if qjs.XJS_DefinePropertyValue(tls, context, this, qjs.EJS_ATOM_constructor, value, qjs.MJS_PROP_C_W_E) < 0 {
		return thrown.raw()
	}
	return Undefined.raw()
}

// maxWatched bounds what a loop that only reads constructors can make the host keep.
const maxWatched = 1 << 16

func getConstructor(tls *libc.TLS, _ uintptr, this qjs.TJSValue, _ int32, _ uintptr) qjs.TJSValue {
	vm := vmOf(tls)
	j := &vm.jobs
	if data := vm.pending(Value(this)); data != nil && j.owner != 0 && len(j.watched) < maxWatched {
		lists := &data.Fpromise_reactions
		j.watched = append(j.watched, watch{vm.Keep(Value(this)), [2]uintptr{lists[0].Fprev, lists[1].Fprev}})
	}
	return vm.Keep(j.promise).raw()
}

func (vm *VM) pending(promise Value) *qjs.TJSPromiseData {
	address := qjs.XJS_GetOpaque(vm.tls, promise.raw(), qjs.EJS_CLASS_PROMISE)
	if address == 0 || at[qjs.TJSPromiseData](address).Fpromise_state != qjs.EJS_PROMISE_PENDING {
		return nil
	}
	return at[qjs.TJSPromiseData](address)
}

func next(link uintptr) uintptr { return at[qjs.Tlist_head](link).Fnext }

// A then has a function that resolves its result, and an await a handler that resumes it.
func identity(resolve, handler qjs.TJSValue) Value {
	if Value(resolve).isObject() {
		return Value(resolve)
	}
	return Value(handler)
}

// noteWaiters marks what began to wait during the last job, and still does.
func (vm *VM) noteWaiters() {
	j := &vm.jobs
	for _, watched := range j.watched {
		if data := vm.pending(watched.promise); data != nil {
			end := uintptr(unsafe.Pointer(&data.Fpromise_reactions[0]))
			for links := [2]uintptr{next(watched.last[0]), next(watched.last[1])}; links[0] != end; links = [2]uintptr{next(links[0]), next(links[1])} {
				if !vm.addWaiter(links) {
					break // an earlier watch of the same promise has covered the rest
				}
			}
		}
		vm.Free(watched.promise)
	}
	j.watched = j.watched[:0]
}

func (vm *VM) addWaiter(links [2]uintptr) bool {
	j := &vm.jobs
	w := &waiter{owner: j.owner}
	for i, link := range links {
		reaction := at[qjs.TJSPromiseReactionData](link)
		w.functions[i] = identity(reaction.Fresolving_funcs[0], reaction.Fhandler)
		if !w.functions[i].isObject() || j.waiters[w.functions[i].address()] != nil {
			return false
		}
	}
	for _, function := range w.functions {
		j.waiters[vm.Keep(function).address()] = w // kept, so that its address is not used again
	}
	if j.owned[w.owner] == nil {
		j.owned[w.owner] = map[*waiter]struct{}{}
	}
	j.owned[w.owner][w] = struct{}{}
	return true
}

func (vm *VM) dropWaiter(w *waiter) {
	delete(vm.jobs.owned[w.owner], w)
	for _, function := range w.functions {
		delete(vm.jobs.waiters, function.address())
		vm.Free(function)
	}
}

// noteJobs finds the owners of the jobs that the last one queued.
func (vm *VM) noteJobs() {
	const reactionArguments = 5
	j := &vm.jobs
	head := uintptr(unsafe.Pointer(&at[qjs.TJSRuntime](vm.runtime).Fjob_list))
	if len(j.queue) == 0 {
		j.lastKnown = head
	}
	for link := next(j.lastKnown); link != head; link = next(link) {
		owner := j.owner
		if at[qjs.TJSJobEntry](link).Fargc == reactionArguments {
			args := at[[reactionArguments]qjs.TJSValue](link + unsafe.Sizeof(qjs.TJSJobEntry{}))
			if function := identity(args[0], args[2]); function.isObject() {
				if w := j.waiters[function.address()]; w != nil {
					owner = w.owner
					vm.dropWaiter(w)
				}
			}
		}
		j.queue, j.lastKnown = append(j.queue, owner), link
	}
}

// RunJobs runs promise jobs until none is left.
func (vm *VM) RunJobs() error {
	j := &vm.jobs
	for vm.Stopped() == nil {
		vm.noteWaiters()
		vm.noteJobs()
		if len(j.queue) == 0 {
			break
		}
		j.owner, j.queue = j.queue[0], j.queue[1:]
		if qjs.XJS_ExecutePendingJob(vm.tls, vm.runtime, 0) < 0 {
			vm.Free(Value(qjs.XJS_GetException(vm.tls, vm.context))) // only a finalizer's job can throw
		}
	}
	return vm.Stopped()
}
