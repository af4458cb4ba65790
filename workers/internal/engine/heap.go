package engine

import (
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

// A heap is the memory of one VM. Its size is what it has touched and not given back, so that the
// gaps between blocks count too.
type heap struct {
	allocator memory.Allocator
	large     map[uintptr]int64 // the allocator rounds up to a power of two, but the rest is never touched
	pages     map[uintptr]pageUse
	live      int64 // in blocks
	size      atomic.Int64
	peak      int64 // since freed memory last went back to the system
}

// A pageUse describes one of the allocator's pages of small blocks.
type pageUse struct{ blocks, touched int32 }

const (
	pageSize   = 64 << 10
	largeBlock = 16 << 10
	// Freed memory that is kept for reuse, while a script runs and while it is idle.
	busySlack, idleSlack = 32 << 20, 1 << 20
)

func (h *heap) sizeOf(block uintptr) int64 {
	size := int64(memory.UintptrUsableSize(block))
	if size > largeBlock {
		return h.large[block]
	}
	return size
}

func (h *heap) allocate(size int64) (uintptr, error) {
	block, err := h.allocator.UintptrMalloc(int(size))
	if err != nil {
		return 0, err
	}
	growth := size
	if usable := memory.UintptrUsableSize(block); usable > largeBlock {
		h.large[block] = size
	} else {
		size = int64(usable)
		page, end := block&^(pageSize-1), int32(block%pageSize)+int32(usable)
		use := h.pages[page]
		growth = int64(max(end-use.touched, 0))
		h.pages[page] = pageUse{use.blocks + 1, max(use.touched, end)}
	}
	h.live += size
	h.peak = max(h.peak, h.size.Add(growth))
	return block, nil
}

func (h *heap) free(block uintptr) {
	size, page := h.sizeOf(block), block&^(pageSize-1)
	h.live -= size
	var freed int64
	if use, small := h.pages[page]; !small {
		delete(h.large, block)
		freed = size
	} else if use.blocks--; use.blocks > 0 {
		h.pages[page] = use
	} else {
		delete(h.pages, page)
		freed = int64(use.touched)
	}
	_ = h.allocator.UintptrFree(block) // what cannot be unmapped now goes with the VM
	if freed > 0 {
		h.shrink(freed, busySlack)
	}
}

// resize takes 0 for no block, and gives 0 for no size.
func (h *heap) resize(old uintptr, size int64) (block uintptr, err error) {
	before := h.sizeOf(old)
	switch {
	case before <= largeBlock && 0 < size && size <= before:
		return old, nil
	case before > largeBlock && before <= size && size <= int64(memory.UintptrUsableSize(old)):
		h.large[old] = size
		h.live += size - before
		h.peak = max(h.peak, h.size.Add(size-before))
		return old, nil
	case size > 0: // even to shrink, or the block would keep its pages
		if block, err = h.allocate(size); err != nil {
			return 0, err
		}
	}
	if old != 0 {
		if block != 0 {
			copy(bytesAt(block, int(size)), bytesAt(old, int(before)))
		}
		h.free(old)
	}
	return block, nil
}

// shrink lowers the size last. Pages that are still mapped and no heap's would be held against a running script.
func (h *heap) shrink(freed, slack int64) {
	size := h.size.Load() - freed
	if h.peak-size > slack {
		h.peak = size
		_ = h.allocator.Trim() // what it cannot give back stays for reuse
	}
	h.size.Store(size)
}

// Trim gives back memory that the script has freed, if there is much.
func (vm *VM) Trim() { vm.heap.shrink(0, idleSlack) }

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
	if int64(size) < 0 || int64(size) > max(vm.Room(), largeBlock)+before || vm.exhausted && int64(size) > before {
		return vm.exhaust()
	}
	block, err := vm.heap.resize(block, int64(size))
	if err != nil {
		return vm.exhaust()
	}
	if vm.Room() < 0 {
		vm.exhaust()
	}
	at[qjs.TJSMallocState](state).Fmalloc_size = qjs.Tsize_t(vm.heap.live)
	if vm.runtime != 0 && size > 0 {
		// Left alone, QuickJS would look for cycles only after growing by half, past the limit.
		threshold := &at[qjs.TJSRuntime](vm.runtime).Fmalloc_gc_threshold
		*threshold = min(*threshold, qjs.Tsize_t(vm.heap.live+max(vm.Room()/2, vm.limit/64)))
	}
	return block
}

// Room returns the bytes by which the heap may still grow.
func (vm *VM) Room() int64 { return vm.limit - vm.Size() }

// Exhaust ends the script for want of memory.
func (vm *VM) Exhaust() error {
	vm.exhaust()
	return ErrOutOfMemory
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
