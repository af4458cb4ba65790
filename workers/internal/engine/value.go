package engine

import (
	"bytes"
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"

	qjs "modernc.org/libquickjs"
)

// A Value is a JavaScript value in one VM. Whoever is given one by a method of the VM must Free it
// or hand it back, as an argument of Call or the result of a Function.
type Value qjs.TJSValue

// Values that belong to no VM.
var (
	Undefined = Value{Ftag: qjs.EJS_TAG_UNDEFINED}
	thrown    = Value{Ftag: qjs.EJS_TAG_EXCEPTION}
)

const valueSize = int(unsafe.Sizeof(Value{}))

func (v Value) raw() qjs.TJSValue { return qjs.TJSValue(v) }
func (v Value) tag() int32        { return int32(v.Ftag) }
func (v Value) isObject() bool    { return v.tag() == qjs.EJS_TAG_OBJECT }
func (v Value) address() uintptr  { return uintptr(v.Fu.Fuint641) }

// IsString reports whether v is a string.
func (v Value) IsString() bool {
	return v.tag() == qjs.EJS_TAG_STRING || v.tag() == qjs.EJS_TAG_STRING_ROPE
}

// Number returns a number, which is exact up to 2^53.
func Number(n int64) Value {
	if n == int64(int32(n)) {
		return Value{Fu: qjs.TJSValueUnion{Fuint641: small(int32(n))}, Ftag: qjs.EJS_TAG_INT}
	}
	return Value{Fu: qjs.TJSValueUnion{Fuint641: math.Float64bits(float64(n))}, Ftag: qjs.EJS_TAG_FLOAT64}
}

// small puts n where C's union has its int, in either byte order.
func small(n int32) (union uint64) {
	*(*int32)(unsafe.Pointer(&union)) = n
	return union
}

// Int returns a number without its fraction, 1 for true, and 0 for anything else.
func (v Value) Int() int64 {
	switch v.tag() {
	case qjs.EJS_TAG_INT, qjs.EJS_TAG_BOOL:
		return int64(*(*int32)(unsafe.Pointer(&v.Fu)))
	case qjs.EJS_TAG_FLOAT64:
		if f := math.Float64frombits(v.Fu.Fuint641); !math.IsNaN(f) {
			return int64(min(max(f, -1<<53), 1<<53))
		}
	}
	return 0
}

// Keep returns another reference to v.
func (vm *VM) Keep(v Value) Value { return Value(qjs.XDupValue(vm.tls, vm.context, v.raw())) }

// Free gives up a reference.
func (vm *VM) Free(v Value) { qjs.XFreeValue(vm.tls, vm.context, v.raw()) }

// NewString returns a string. What is not UTF-8 becomes U+FFFD.
func (vm *VM) NewString(text string) Value {
	if !utf8.ValidString(text) { // QuickJS would drop the character after a stray byte too
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return vm.withCopy(text, func(address uintptr) qjs.TJSValue {
		return qjs.XJS_NewStringLen(vm.tls, vm.context, address, qjs.Tsize_t(len(text)))
	})
}

// NewStrings returns an array of strings.
func (vm *VM) NewStrings(texts []string) Value {
	array := Value(qjs.XJS_NewArray(vm.tls, vm.context))
	for i, text := range texts {
		item := vm.NewString(text)
		if vm.exhausted {
			return thrown
		}
		qjs.XJS_DefinePropertyValueUint32(vm.tls, vm.context, array.raw(), uint32(i), item.raw(), qjs.MJS_PROP_C_W_E)
	}
	return array
}

// NewBuffer returns an ArrayBuffer with a copy of data.
func (vm *VM) NewBuffer(data []byte) Value {
	buffer := Value(qjs.XJS_NewArrayBufferCopy(vm.tls, vm.context, 0, qjs.Tsize_t(len(data))))
	if buffer.isObject() {
		copy(vm.bufferBytes(buffer), data)
	}
	return buffer
}

// String returns a string in UTF-8, and "" for anything else.
func (vm *VM) String(v Value) (text string) {
	if v.IsString() {
		vm.WithBytes(v, func(data []byte) { text = string(data) })
	}
	return text
}

// Strings returns the strings at the start of an array, or false if they pass limit bytes, with
// four for each string.
func (vm *VM) Strings(array Value, limit int) (texts []string, fit bool) {
	for array.isObject() {
		item := Value(qjs.XJS_GetPropertyUint32(vm.tls, vm.context, array.raw(), uint32(len(texts))))
		if !item.IsString() {
			vm.Free(item)
			break
		}
		vm.WithBytes(item, func(data []byte) {
			if limit -= len(data) + 4; limit >= 0 {
				texts = append(texts, string(data))
			}
		})
		vm.Free(item)
		if limit < 0 || vm.exhausted {
			return nil, false
		}
	}
	return texts, true
}

// WithBytes calls use with the memory of a typed array or the UTF-8 of a string, and with nil for
// anything else. use must not run any of the script.
func (vm *VM) WithBytes(v Value, use func(data []byte)) {
	const size = 16
	out := vm.tls.Alloc(size)
	defer vm.tls.Free(size)
	sizes := at[[2]qjs.Tsize_t](out)
	if v.IsString() {
		if address := qjs.XJS_ToCStringLen2(vm.tls, vm.context, out, v.raw(), 0); address != 0 {
			defer qjs.XJS_FreeCString(vm.tls, vm.context, address)
			use(mendSurrogates(bytesAt(address, int(sizes[0]))))
			return
		}
	} else if v.isObject() {
		buffer := Value(qjs.XJS_GetTypedArrayBuffer(vm.tls, vm.context, v.raw(), out, out+8, 0))
		defer vm.Free(buffer)
		if buffer.isObject() {
			data := vm.bufferBytes(buffer)
			start := min(int(sizes[0]), len(data))
			use(data[start:min(start+int(sizes[1]), len(data))])
			return
		}
		vm.Free(Value(qjs.XJS_GetException(vm.tls, vm.context)))
	}
	use(nil)
}

func (vm *VM) bufferBytes(buffer Value) []byte {
	const size = 8
	out := vm.tls.Alloc(size)
	defer vm.tls.Free(size)
	address := qjs.XJS_GetArrayBuffer(vm.tls, vm.context, out, buffer.raw())
	if address == 0 {
		return nil
	}
	return bytesAt(address, int(*at[qjs.Tsize_t](out)))
}

// mendSurrogates replaces the halves of surrogate pairs, which QuickJS encodes as if they were
// characters. Only a string that is all ASCII shares its memory with the script.
func mendSurrogates(text []byte) []byte {
	for rest := text; ; rest = rest[3:] {
		i := bytes.IndexByte(rest, 0xED)
		if i < 0 || i+3 > len(rest) {
			return text
		}
		if rest = rest[i:]; rest[1] >= 0xA0 {
			copy(rest, "\uFFFD")
		}
	}
}
