package tenant

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// Each part of the prelude is one function of the host and of need, which gives another part's
// exports. A tenant gets a part only when it first uses it, which keeps starts short and heaps small.
//
//go:embed js/*.js
var sources embed.FS

var prelude = func() map[string]func() (engine.Bytecode, error) {
	parts := map[string]func() (engine.Bytecode, error){}
	files, _ := fs.ReadDir(sources, "js") // it is embedded
	for _, file := range files {
		parts[strings.TrimSuffix(file.Name(), ".js")] = sync.OnceValues(func() (engine.Bytecode, error) {
			source, err := sources.ReadFile("js/" + file.Name())
			if err != nil {
				return nil, err
			}
			return engine.Compile(file.Name(), string(source))
		})
	}
	return parts
}()

// compilePrelude spares the first tenant the wait. An error shows when the part is needed.
func compilePrelude() {
	for _, compile := range prelude {
		_, _ = compile()
	}
}

func (t *tenant) loadPart(name string) (engine.Value, error) {
	compile := prelude[name]
	if compile == nil {
		return engine.Undefined, fmt.Errorf("the prelude has no part %q", name)
	}
	code, err := compile()
	if err != nil {
		return engine.Undefined, fmt.Errorf("compiling the prelude's %s: %w", name, err)
	}
	return t.vm.Run(code)
}
