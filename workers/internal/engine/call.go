package engine

import (
	"strings"
	"unsafe"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// MaxArguments is how many arguments a Function gets.
const MaxArguments = 6

// Arguments are lent to a Function. Those that the script left out are Undefined.
type Arguments [MaxArguments]Value

// A Function is Go code that a script can call. Its error is thrown as a TypeError.
type Function func(args *Arguments) (Value, error)

// An Exception is what a script threw.
type Exception struct{ Message, Stack string }

func (e *Exception) Error() string { return e.Message }

// NewObject returns an object with no properties.
func (vm *VM) NewObject() Value { return Value(qjs.XJS_NewObject(vm.tls, vm.context)) }

// Define gives an object a method.
func (vm *VM) Define(object Value, name string, f Function) {
	vm.functions = append(vm.functions, f)
	vm.withCopy(name, func(name uintptr) qjs.TJSValue {
		method := qjs.XJS_NewCFunction2(vm.tls, vm.context, pointerTo(callFunction), name, MaxArguments, qjs.EJS_CFUNC_generic_magic, int32(len(vm.functions)-1))
		if !vm.exhausted {
			qjs.XJS_DefinePropertyValueStr(vm.tls, vm.context, object.raw(), name, method, qjs.MJS_PROP_C_W_E)
		}
		return Undefined.raw()
	})
}

// QuickJS pads the arguments to the length that the function declared.
func callFunction(tls *libc.TLS, _ uintptr, _ qjs.TJSValue, _ int32, args uintptr, index int32) qjs.TJSValue {
	vm := vmOf(tls)
	if err := vm.Stopped(); err != nil {
		return vm.throw(err.Error()).raw()
	}
	result, err := vm.functions[index](at[Arguments](args))
	if err != nil {
		return vm.throw(err.Error()).raw()
	}
	return result.raw()
}

func (vm *VM) throw(message string) Value {
	return vm.withCopy("%s\x00"+message, func(format uintptr) qjs.TJSValue {
		const size = 16
		list := vm.tls.Alloc(size)
		defer vm.tls.Free(size)
		return qjs.XJS_ThrowTypeError(vm.tls, vm.context, format, libc.VaList(list, format+3))
	})
}

// Get returns a property.
func (vm *VM) Get(object Value, name string) Value {
	return vm.withCopy(name, func(name uintptr) qjs.TJSValue {
		return qjs.XJS_GetPropertyStr(vm.tls, vm.context, object.raw(), name)
	})
}

// Call calls a function, and frees the arguments.
func (vm *VM) Call(function Value, args ...Value) (Value, error) {
	if err := vm.Stopped(); err != nil { // so no argument is the mark of an exception
		return Undefined, err
	}
	size := valueSize * (len(args) + 1)
	list := vm.tls.Alloc(size)
	defer vm.tls.Free(size)
	copy(unsafe.Slice(at[Value](list), len(args)), args)
	result := qjs.XJS_Call(vm.tls, vm.context, function.raw(), Undefined.raw(), int32(len(args)), list)
	for _, arg := range args {
		vm.Free(arg)
	}
	return vm.check(Value(result))
}

func (vm *VM) check(result Value) (Value, error) {
	if err := vm.Stopped(); err != nil {
		return Undefined, err
	}
	if result.tag() != qjs.EJS_TAG_EXCEPTION {
		return result, nil
	}
	exception := Value(qjs.XJS_GetException(vm.tls, vm.context))
	defer vm.Free(exception)
	described := vm.Describe(exception)
	if err := vm.Stopped(); err != nil {
		return Undefined, err
	}
	return Undefined, described
}

// Excerpt returns the start of a string, for the log. The supervisor knows a cut text by this very
// length, and then looks for the start of a secret at its end.
func (vm *VM) Excerpt(v Value) (text string) {
	vm.WithBytes(v, func(data []byte) { text = string(data[:min(len(data), wire.MaxLogLine)]) })
	return text
}

// PlacedFrames leaves out of a stack the frames of Bytecode, which have no file and line.
func PlacedFrames(stack string) string {
	var placed strings.Builder
	for frame := range strings.Lines(stack) {
		if strings.Contains(frame, ":") {
			placed.WriteString(frame)
		}
	}
	return placed.String()
}

// Describe turns what was thrown into text, which may run some of the script.
func (vm *VM) Describe(exception Value) *Exception {
	text := func(v Value) string {
		defer vm.Free(v)
		return vm.Excerpt(v)
	}
	e := &Exception{Message: text(Value(qjs.XJS_ToString(vm.tls, vm.context, exception.raw())))}
	if exception.isObject() {
		e.Stack = PlacedFrames(text(vm.Get(exception, "stack")))
	}
	vm.Free(Value(qjs.XJS_GetException(vm.tls, vm.context))) // of a toString that threw
	if e.Message == "" {
		e.Message = "the script threw a value that has no text"
	}
	return e
}
