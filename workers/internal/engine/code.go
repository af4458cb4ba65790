package engine

import (
	"bytes"
	"fmt"
	"unsafe"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"
)

// Bytecode is a compiled script, which any VM of this process can run. QuickJS does not check it,
// so it must never come from outside.
type Bytecode []byte

func (vm *VM) compile(file, source string, flags int32) (Value, error) {
	return vm.check(vm.withCopy(source+"\x00"+file, func(text uintptr) qjs.TJSValue {
		return qjs.XJS_Eval(vm.tls, vm.context, text, qjs.Tsize_t(len(source)), text+uintptr(len(source)+1), flags|qjs.MJS_EVAL_FLAG_COMPILE_ONLY)
	}))
}

// Compile compiles a script in strict mode, leaving out its source and line numbers.
func Compile(file, source string) (Bytecode, error) {
	vm, err := New(64<<20, 1000)
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	qjs.XJS_SetStripInfo(vm.tls, vm.runtime, qjs.MJS_STRIP_SOURCE|qjs.MJS_STRIP_DEBUG)
	function, err := vm.compile(file, source, qjs.MJS_EVAL_FLAG_STRICT)
	if err != nil {
		return nil, err
	}
	size := vm.tls.Alloc(8)
	defer vm.tls.Free(8)
	address := qjs.XJS_WriteObject(vm.tls, vm.context, size, function.raw(), qjs.MJS_WRITE_OBJ_BYTECODE)
	if address == 0 {
		return nil, ErrOutOfMemory
	}
	return bytes.Clone(bytesAt(address, int(*at[qjs.Tsize_t](size)))), nil
}

// Run runs a script, and returns the value of its last expression.
func (vm *VM) Run(code Bytecode) (Value, error) {
	function, err := vm.check(vm.withCopy(unsafe.String(unsafe.SliceData(code), len(code)), func(address uintptr) qjs.TJSValue {
		return qjs.XJS_ReadObject(vm.tls, vm.context, address, qjs.Tsize_t(len(code)), qjs.MJS_READ_OBJ_BYTECODE)
	}))
	if err != nil {
		return Undefined, err
	}
	return vm.check(Value(qjs.XJS_EvalFunction(vm.tls, vm.context, function.raw())))
}

// A Module is a compiled ECMAScript module.
type Module struct{ value Value }

// CompileModule compiles a module that imports nothing.
func (vm *VM) CompileModule(file, source string) (Module, error) {
	module, err := vm.compile(file, source, qjs.MJS_EVAL_TYPE_MODULE)
	return Module{module}, err
}

// RunModule runs a module's top level with all its jobs, and returns its exports.
func (vm *VM) RunModule(module Module) (Value, error) {
	promise, err := vm.check(Value(qjs.XJS_EvalFunction(vm.tls, vm.context, module.value.raw())))
	if err == nil {
		err = vm.RunJobs()
	}
	if err != nil {
		return Undefined, err
	}
	defer vm.Free(promise)
	switch qjs.XJS_PromiseState(vm.tls, vm.context, promise.raw()) {
	case qjs.EJS_PROMISE_PENDING:
		return Undefined, &Exception{Message: "an await at the top level never ended"}
	case qjs.EJS_PROMISE_REJECTED:
		return vm.check(Value(qjs.XJS_Throw(vm.tls, vm.context, qjs.XJS_PromiseResult(vm.tls, vm.context, promise.raw()))))
	}
	return vm.check(Value(qjs.XJS_GetModuleNamespace(vm.tls, vm.context, module.value.address())))
}

func refuseImport(tls *libc.TLS, _, name, _ uintptr) uintptr {
	vmOf(tls).throw(fmt.Sprintf("importing %.100q is not supported: bundle the script into one module", libc.GoString(name)))
	return 0
}
