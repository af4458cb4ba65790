package manual

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
)

const module = "github.com/foreshore-go/foreshore"

// outside are the packages besides the public ones that a snippet may use without importing them.
var outside = []string{
	"context", "errors", "fmt", "io", "log", "log/slog", "math", "net", "net/http", "net/http/httputil", "net/netip", "net/url", "os", "time",
	"github.com/cilium/ebpf", "github.com/quic-go/quic-go", "go.etcd.io/etcd/client/v3",
}

// api is the compiler's own description of the packages.
type api struct {
	files    *token.FileSet
	importer types.Importer
	// paths has the packages that need no import, by name.
	paths map[string]string
}

func loadAPI(t *testing.T, root string) api {
	list := func(args ...string) []string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = root, t.Output()
		output, err := cmd.Output()
		require.NoError(t, err)
		return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
	}
	public := slices.DeleteFunc(list("-find", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path, "/internal")
	})
	a, exports := api{files: token.NewFileSet(), paths: map[string]string{}}, map[string]string{}
	for _, line := range list(slices.Concat([]string{"-deps", "-export", "-f", `{{.Name}}|{{.ImportPath}}|{{.DepOnly}}|{{.Export}}`}, public, outside)...) {
		parts := strings.Split(line, "|")
		if exports[parts[1]] = parts[3]; parts[2] == "false" {
			a.paths[parts[0]] = parts[1]
		}
	}
	a.importer = importer.ForCompiler(a.files, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, errors.New("add it to the test's list of outside packages")
		}
		return os.Open(exports[path])
	})
	return a
}

// check returns what the compiler has against a file. A fragment gets its imports, and need not use what it declares.
func (a api) check(source string, isFragment bool) (faults []string) {
	if isFragment {
		header := "package snippet\n"
		for _, name := range slices.Sorted(maps.Keys(a.paths)) {
			if strings.Contains(source, name+".") {
				header += fmt.Sprintf("import %q\n", a.paths[name])
			}
		}
		source = header + source
	}
	file, err := parser.ParseFile(a.files, "", source, 0)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		return []string{list[0].Error()}
	}
	config := types.Config{Importer: a.importer, Error: func(err error) {
		if !isFragment || !strings.Contains(err.Error(), "and not used") {
			faults = append(faults, err.Error())
		}
	}}
	_, _ = config.Check("snippet", a.files, []*ast.File{file}, nil) // Error has had them all
	return faults
}

// checkPage compiles a page's fragments together. Statements see what earlier blocks have declared.
func (a api) checkPage(page *Page, given string) (faults []string) {
	declarations, statements, depth := "//line testdata/given.txtar:1\n"+given, "", 0
	for _, block := range page.Code("go") {
		code := fmt.Sprintf("//line %s\n%s", block.Place, strings.ReplaceAll(block.Text, "{ ... }", "{}"))
		switch {
		case regexp.MustCompile(`(?m)^package `).MatchString(code):
			faults = append(faults, a.check(code, false)...)
		case regexp.MustCompile(`(?m)^func `).MatchString(code):
			declarations += code
		default:
			statements, depth = statements+"{\n"+code, depth+1
		}
	}
	return append(faults, a.check(declarations+"func _() {\n"+statements+strings.Repeat("}\n", depth+1), true)...)
}

// resolves reports whether a name such as cache.Options.Dir or Options.Dir is in a public package.
func (a api) resolves(t *testing.T, parts []string) bool {
	for name, path := range a.paths {
		rest := parts
		if name == parts[0] {
			rest = parts[1:]
		} else if !strings.HasPrefix(path, module) {
			continue
		}
		pkg, err := a.importer.Import(path)
		require.NoError(t, err)
		found := pkg.Scope().Lookup(rest[0])
		for _, member := range rest[1:] {
			if found != nil {
				found, _, _ = types.LookupFieldOrMethod(found.Type(), true, pkg, member)
			}
		}
		if found != nil {
			return true
		}
	}
	return false
}

// exported returns the names of the public packages' declarations, and of their fields and methods.
func (a api) exported(t *testing.T) map[string]bool {
	names := map[string]bool{}
	for _, path := range a.paths {
		pkg, err := a.importer.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			names[name] = true
			declared := pkg.Scope().Lookup(name).Type()
			for _, receiver := range []types.Type{declared, types.NewPointer(declared)} {
				for method := range types.NewMethodSet(receiver).Methods() {
					names[method.Obj().Name()] = true
				}
			}
			if structure, ok := declared.Underlying().(*types.Struct); ok {
				for field := range structure.Fields() {
					names[field.Name()] = true
				}
			}
		}
	}
	return names
}

func TestGo(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds every public package")
	}
	m := Read(t)
	a := loadAPI(t, m.Root)

	t.Run("snippets compile", func(t *testing.T) {
		archive, err := txtar.ParseFile("testdata/given.txtar")
		require.NoError(t, err)
		given := map[string]string{}
		for _, file := range archive.Files {
			given[file.Name] = string(file.Data)
		}
		for _, page := range m.Pages {
			for _, fault := range a.checkPage(page, given[path.Base(page.Path)]) {
				t.Error(fault)
			}
		}
	})

	t.Run("the README leads to a page for each package", func(t *testing.T) {
		for _, path := range a.paths {
			name, isOurs := strings.CutPrefix(path, module+"/")
			leadsToItsPage := func(link Link) bool { return link.Text == name && strings.HasPrefix(link.Target, "docs/") }
			if isOurs && !slices.ContainsFunc(m.Page("README.md").Links, leadsToItsPage) {
				t.Errorf("README.md has no link from `%s` to a page under docs", name)
			}
		}
	})

	t.Run("names in the text are exported", func(t *testing.T) {
		var (
			qualified = regexp.MustCompile(`^\*?(\w+(\.[A-Z]\w*)+)(\(.*\))?$`)
			bare      = regexp.MustCompile(`^\*?(([A-Z]+[a-z]+){2,}[A-Z]*)(\(.*\))?$`)
			// Directives of ModSecurity and systemd, a cookie's attribute, and a name inside the node.
			foreign  = regexp.MustCompile(`^(Sec[A-Z]|IncludeOptional|ReadWritePaths|RestrictNamespaces|HttpOnly|MayMigrate)`)
			exported = a.exported(t)
		)
		for _, page := range m.Pages {
			for _, span := range page.Spans {
				if slices.Contains(page.JavaScript, span) {
					continue
				}
				if match := qualified.FindStringSubmatch(span.Text); match != nil {
					parts := strings.Split(match[1], ".")
					// After a variable or a field, only the last name can be looked up.
					if !a.resolves(t, parts) && (a.paths[parts[0]] != "" || !exported[parts[len(parts)-1]]) {
						t.Errorf("%s: there is no %s", span.Place, match[1])
					}
				} else if match := bare.FindStringSubmatch(span.Text); match != nil && !exported[match[1]] && !foreign.MatchString(match[1]) {
					t.Errorf("%s: no public package has %s", span.Place, match[1])
				}
			}
		}
	})
}
