package engine

import (
	"unsafe"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"
	"modernc.org/memory"
)

func (vm *VM) newRuntime() uintptr {
	const size = int(unsafe.Sizeof(qjs.TJSMallocFunctions{}))
	functions := vm.tls.Alloc(size)
	defer vm.tls.Free(size)
	*at[qjs.TJSMallocFunctions](functions) = qjs.TJSMallocFunctions{
		Fjs_malloc: pointerTo(allocate), Fjs_free: pointerTo(release),
		Fjs_realloc: pointerTo(reallocate), Fjs_malloc_usable_size: pointerTo(usableSize),
	}
	return qjs.XJS_NewRuntime2(vm.tls, functions, 0)
}

func usableSize(_ *libc.TLS, block uintptr) qjs.Tsize_t {
	return qjs.Tsize_t(memory.UintptrUsableSize(block))
}

func allocate(tls *libc.TLS, state uintptr, size qjs.Tsize_t) uintptr {
	return reallocate(tls, state, 0, size)
}

func release(tls *libc.TLS, state, block uintptr) { reallocate(tls, state, block, 0) }

func reallocate(tls *libc.TLS, state, block uintptr, size qjs.Tsize_t) uintptr {
	if block == 0 && size == 0 {
		return 0
	}
	vm := vmOf(tls)
	before := int64(memory.UintptrUsableSize(block))
	if room := vm.limit - vm.size.Load() + before; int64(size) < 0 || int64(size) > max(room, before) {
		return vm.exhaust()
	}
	block, err := vm.allocator.UintptrRealloc(block, int(size))
	if err != nil {
		return vm.exhaust()
	}
	total := vm.size.Add(int64(memory.UintptrUsableSize(block)) - before)
	at[qjs.TJSMallocState](state).Fmalloc_size = qjs.Tsize_t(total)
	if vm.runtime != 0 {
		// Left alone, QuickJS would look for cycles only after growing by half, past the limit.
		threshold := &at[qjs.TJSRuntime](vm.runtime).Fmalloc_gc_threshold
		*threshold = min(*threshold, qjs.Tsize_t(total+vm.limit)/2)
	}
	return block
}

// exhaust ends the script, since one that caught the error would go on with half-built objects.
func (vm *VM) exhaust() uintptr {
	vm.exhausted = true
	if vm.context != 0 {
		vm.pollSoon()
	}
	return 0
}

// withCopy calls use with a copy of text in the heap, ended by a zero as C wants it.
func (vm *VM) withCopy(text string, use func(address uintptr) qjs.TJSValue) Value {
	address := qjs.Xjs_malloc(vm.tls, vm.context, qjs.Tsize_t(len(text)+1))
	if address == 0 {
		return thrown
	}
	defer qjs.Xjs_free(vm.tls, vm.context, address)
	space := bytesAt(address, len(text)+1)
	space[copy(space, text)] = 0
	return Value(use(address))
}
