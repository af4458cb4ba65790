package engine

import (
	"cmp"
	"sync/atomic"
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

// A heap is the memory of one VM.
type heap struct {
	allocator memory.Allocator
	// The allocator rounds up to a power of two, but the rest of a large block is never touched.
	large map[uintptr]int64
	size  atomic.Int64
	peak  int64 // since freed memory last went back to the system
}

const (
	largeBlock = 32 << 10
	// Freed memory that is kept for reuse, while a script runs and while it is idle.
	busySlack, idleSlack = 32 << 20, 1 << 20
)

func (h *heap) sizeOf(block uintptr) int64 {
	size := int64(memory.UintptrUsableSize(block))
	if size > largeBlock {
		return cmp.Or(h.large[block], size)
	}
	return size
}

// resize returns the block's new place, and the heap's new size.
func (h *heap) resize(old uintptr, size int64) (block uintptr, total int64, err error) {
	before := h.sizeOf(old)
	if before > largeBlock && 0 < size && size < before { // in place, it would keep its pages
		if block, err = h.allocator.UintptrMalloc(int(size)); err == nil {
			copy(bytesAt(block, int(size)), bytesAt(old, int(size)))
			err = h.allocator.UintptrFree(old)
		}
	} else {
		block, err = h.allocator.UintptrRealloc(old, int(size))
	}
	if err != nil {
		return 0, 0, err
	}
	if before > largeBlock {
		delete(h.large, old)
	}
	if size > largeBlock {
		h.large[block] = size
	}
	total = h.size.Add(h.sizeOf(block) - before)
	h.peak = max(h.peak, total)
	h.trim(busySlack)
	return block, total, nil
}

func (h *heap) trim(slack int64) {
	if size := h.size.Load(); h.peak-size > slack {
		h.peak = size
		_ = h.allocator.Trim() // what it cannot give back stays for reuse
	}
}

// Trim gives back memory that the script has freed, if there is much.
func (vm *VM) Trim() { vm.heap.trim(idleSlack) }

// Size returns the bytes that the heap holds.
func (vm *VM) Size() int64 { return vm.heap.size.Load() }

func usableSize(tls *libc.TLS, block uintptr) qjs.Tsize_t {
	return qjs.Tsize_t(vmOf(tls).heap.sizeOf(block))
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
	before := vm.heap.sizeOf(block)
	if room := vm.limit - vm.Size() + before; int64(size) < 0 || int64(size) > max(room, before) {
		return vm.exhaust()
	}
	block, total, err := vm.heap.resize(block, int64(size))
	if err != nil {
		return vm.exhaust()
	}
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
