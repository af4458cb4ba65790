package engine

import (
	"cmp"
	"unsafe"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"
)

// An Owner is the request for which code runs. Code after an await, or in a then, runs for the
// owner that began to wait, even if another settles the promise. Without that, a promise that two
// requests share would let one fetch in the name of the other's visitor.
type Owner int64

// QuickJS has no hook for this. But it reads a promise's constructor just before an await, each
// reaction has a function of its own to bear a mark, and jobs run in the order of their queue.
type jobs struct {
	owner     Owner
	queue     []Owner // of the jobs up to lastKnown
	lastKnown uintptr
	promise   Value // the class
	then      Value // as the language has it
	mark      qjs.TJSAtom
	watched   []watch
}

// A watch is a pending promise that the running job may have begun to wait for.
type watch struct {
	promise Value
	last    [2]uintptr // of its reactions to fulfilment and to rejection, before that
}

// Owner returns the owner of the running code.
func (vm *VM) Owner() Owner { return vm.jobs.owner }

// SetOwner sets the owner of the code that runs from here on.
func (vm *VM) SetOwner(owner Owner) {
	if owner == vm.jobs.owner {
		return
	}
	vm.noteWaiters()
	vm.noteJobs()
	vm.jobs.owner = owner
	if vm.OwnerChanged != nil {
		vm.OwnerChanged(owner)
	}
}

func (vm *VM) watchPromises() {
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
	vm.jobs.then = vm.Get(prototype, "then")
	vm.withCopy("then", func(name uintptr) qjs.TJSValue {
		then := qjs.XJS_NewCFunction2(vm.tls, vm.context, pointerTo(callThen), name, 2, qjs.EJS_CFUNC_generic, 0)
		qjs.XJS_DefinePropertyValueStr(vm.tls, vm.context, prototype.raw(), name, then, qjs.MJS_PROP_CONFIGURABLE|qjs.MJS_PROP_WRITABLE)
		return Undefined.raw()
	})
	vm.withCopy("owner", func(name uintptr) qjs.TJSValue {
		vm.jobs.mark = qjs.XJS_NewAtom(vm.tls, vm.context, name)
		return Undefined.raw()
	})
}

// setConstructor does what assigning over an inherited value would.
func setConstructor(tls *libc.TLS, context uintptr, this qjs.TJSValue, _ int32, args uintptr) qjs.TJSValue {
	if *at[Value](args) == vmOf(tls).jobs.promise {
		return Undefined.raw() // as polyfills do, which would remove the getter
	}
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
	vm.watch(Value(this))
	return vm.Keep(vm.jobs.promise).raw()
}

// callThen is for subclasses, which have a constructor of their own.
func callThen(tls *libc.TLS, context uintptr, this qjs.TJSValue, _ int32, args uintptr) qjs.TJSValue {
	vm := vmOf(tls)
	vm.watch(Value(this))
	return qjs.XJS_Call(tls, context, vm.jobs.then.raw(), this, 2, args)
}

func (vm *VM) watch(promise Value) {
	j := &vm.jobs
	if n := len(j.watched); j.owner == 0 || n >= maxWatched || n > 0 && j.watched[n-1].promise == promise {
		return
	}
	if data := vm.pending(promise); data != nil {
		lists := &data.Fpromise_reactions
		j.watched = append(j.watched, watch{vm.Keep(promise), [2]uintptr{lists[0].Fprev, lists[1].Fprev}})
	}
}

func (vm *VM) pending(promise Value) *qjs.TJSPromiseData {
	address := qjs.XJS_GetOpaque(vm.tls, promise.raw(), qjs.EJS_CLASS_PROMISE)
	if address == 0 || at[qjs.TJSPromiseData](address).Fpromise_state != qjs.EJS_PROMISE_PENDING {
		return nil
	}
	return at[qjs.TJSPromiseData](address)
}

// Unwrap trades a fulfilled promise for its value, and returns anything else as it is.
func (vm *VM) Unwrap(v Value) Value {
	if qjs.XJS_PromiseState(vm.tls, vm.context, v.raw()) != qjs.EJS_PROMISE_FULFILLED {
		return v
	}
	defer vm.Free(v)
	return Value(qjs.XJS_PromiseResult(vm.tls, vm.context, v.raw()))
}

func next(link uintptr) uintptr { return at[qjs.Tlist_head](link).Fnext }

// markable returns the function that was made for one reaction alone: for a then, what resolves
// its result, and for an await, what resumes it. Neither runs any script when it is marked.
func (vm *VM) markable(resolve, handler qjs.TJSValue) (function qjs.TJSValue, found bool) {
	for _, function := range [...]qjs.TJSValue{resolve, handler} {
		switch qjs.XJS_GetClassID(vm.tls, function) {
		case qjs.EJS_CLASS_PROMISE_RESOLVE_FUNCTION, qjs.EJS_CLASS_ASYNC_FUNCTION_RESOLVE, qjs.EJS_CLASS_ASYNC_FUNCTION_REJECT, qjs.EJS_CLASS_C_FUNCTION_DATA:
			return function, true
		}
	}
	return function, false
}

// markOf returns 0 if there is none.
func (vm *VM) markOf(function qjs.TJSValue) Owner {
	const size = int(unsafe.Sizeof(qjs.TJSPropertyDescriptor{}))
	out := vm.tls.Alloc(size)
	defer vm.tls.Free(size)
	if qjs.XJS_GetOwnProperty(vm.tls, vm.context, out, function, vm.jobs.mark) <= 0 {
		return 0
	}
	found := at[qjs.TJSPropertyDescriptor](out)
	owner := Owner(Value(found.Fvalue).Int())
	for _, v := range [...]qjs.TJSValue{found.Fvalue, found.Fgetter, found.Fsetter} {
		vm.Free(Value(v))
	}
	return owner
}

// noteWaiters marks what has begun to wait since it last looked, and still does.
func (vm *VM) noteWaiters() {
	j := &vm.jobs
	for _, watched := range j.watched {
		if data := vm.pending(watched.promise); data != nil {
			for i, last := range watched.last {
				vm.markReactions(next(last), uintptr(unsafe.Pointer(&data.Fpromise_reactions[i])), i == 0)
			}
		}
		vm.Free(watched.promise)
	}
	j.watched = j.watched[:0]
}

func (vm *VM) markReactions(first, end uintptr, toFulfilment bool) {
	for link := first; link != end && vm.Stopped() == nil; link = next(link) {
		reaction := at[qjs.TJSPromiseReactionData](link)
		function, found := vm.markable(reaction.Fresolving_funcs[0], reaction.Fhandler)
		if !found || !toFulfilment && function == reaction.Fresolving_funcs[0] { // which both reactions share
			continue
		}
		if vm.markOf(function) != 0 {
			return // an earlier watch of the same promise has covered the rest
		}
		qjs.XJS_DefinePropertyValue(vm.tls, vm.context, function, vm.jobs.mark, Number(int64(vm.jobs.owner)).raw(), 0)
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
			if function, found := vm.markable(args[0], args[2]); found {
				owner = cmp.Or(vm.markOf(function), owner)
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
		vm.SetOwner(j.queue[0])
		j.queue = j.queue[1:]
		if qjs.XJS_ExecutePendingJob(vm.tls, vm.runtime, 0) < 0 {
			vm.Free(Value(qjs.XJS_GetException(vm.tls, vm.context))) // only a finalizer's job can throw
		}
	}
	return vm.Stopped()
}
