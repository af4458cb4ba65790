// Package native holds the parts of the Web's classes that Go does better than JavaScript. They
// compute and do nothing else.
package native

import (
	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

type natives struct{ *engine.VM }

// Define adds the functions to an object.
func Define(vm *engine.VM, host engine.Value) {
	n := natives{vm}
	vm.Define(host, "encode", n.encode)
	vm.Define(host, "decode", n.decode)
	vm.Define(host, "latin1", n.latin1)
	vm.Define(host, "parseURL", n.parseURL)
	vm.Define(host, "changeURL", n.changeURL)
	vm.Define(host, "random", n.random)
	vm.Define(host, "digest", n.digest)
}
