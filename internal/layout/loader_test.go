package layout

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// loader type-checks this module's packages from source, as one system sees them. Outside packages come compiled
// for this machine, which spares a cross build. A name that they lack shows as an invalid type.
type loader struct {
	t        *testing.T
	files    *token.FileSet
	outside  types.Importer
	system   build.Context
	packages map[string]*types.Package
}

// newLoader can load the packages named, such as "cache/ring", and all that they import.
func newLoader(t *testing.T, names ...string) *loader {
	if testing.Short() {
		t.Skip("the race run has not built the packages that this reads")
	}
	args := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, name := range names {
		args = append(args, "./"+name)
	}
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = root, t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	l := &loader{t: t, files: token.NewFileSet(), system: build.Default, packages: map[string]*types.Package{}}
	l.outside = importer.ForCompiler(l.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	return l
}

// on returns a loader for a system such as "linux/amd64".
func (l loader) on(system string) *loader {
	l.system.GOOS, l.system.GOARCH, _ = strings.Cut(system, "/")
	l.packages = map[string]*types.Package{}
	return &l
}

func (l *loader) Import(path string) (*types.Package, error) {
	name, isOurs := strings.CutPrefix(path, module+"/")
	if !isOurs {
		return l.outside.Import(path)
	}
	if l.packages[name] == nil {
		l.packages[name] = l.check(name, nil)
	}
	return l.packages[name], nil
}

// check reads the bodies of functions only if there is an info to fill.
func (l *loader) check(name string, info *types.Info) *types.Package {
	config := types.Config{Importer: l, IgnoreFuncBodies: info == nil, Sizes: types.SizesFor("gc", l.system.GOARCH), Error: func(error) {}}
	p, _ := config.Check(module+"/"+name, l.files, l.parse(name, l.find(name).GoFiles), info) // see loader
	return p
}

func (l *loader) find(name string) *build.Package {
	found, err := l.system.ImportDir(filepath.Join(root, name), 0)
	require.NoError(l.t, err)
	return found
}

func (l *loader) parse(name string, files []string) (parsed []*ast.File) {
	for _, file := range files {
		syntax, err := parser.ParseFile(l.files, filepath.Join(root, name, file), nil, parser.ParseComments|parser.SkipObjectResolution)
		require.NoError(l.t, err)
		parsed = append(parsed, syntax)
	}
	return parsed
}
