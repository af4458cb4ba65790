package layout

import (
	"go/ast"
	"go/build"
	"go/constant"
	"go/doc"
	"go/token"
	"go/types"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

// outsideTypes names the only packages whose signatures may have types from other modules.
var outsideTypes = map[string]string{
	"bpf":                            "github.com/cilium/ebpf",
	"forwarding/quicid":              "github.com/quic-go/quic-go",
	"forwarding/conductor/etcdstore": "go.etcd.io/etcd/client/v3",
}

func mayMention(name string, mentioned *types.TypeName) bool {
	if mentioned.Pkg() == nil {
		return true // error
	}
	path := mentioned.Pkg().Path()
	_, isPublic := public[strings.TrimPrefix(path, module+"/")]
	isStandard, isAllowed := !strings.Contains(top(path), "."), outsideTypes[name] != "" && strings.HasPrefix(path, outsideTypes[name])
	return mentioned.Exported() && (isPublic || isStandard || isAllowed)
}

func TestPromisedAPI(t *testing.T) {
	names := slices.Sorted(maps.Keys(public))
	host := newLoader(t, names...)
	linux, others := host.on("linux/amd64"), []*loader{host.on("linux/386"), host.on("darwin/arm64"), host.on("windows/amd64")}
	for _, name := range names {
		api := describe(linux.check(name, nil))
		promised.Check(t, strings.ReplaceAll(name, "/", "."), api.lines)
		assert.NotRegexp(t, `invalid type|struct\{\w`, strings.Join(api.lines, "\n"), "an unnamed struct cannot grow")
		for _, mentioned := range api.mentioned {
			assert.True(t, mayMention(name, mentioned), "%s exposes %s", name, mentioned.Type())
		}
		for _, other := range others {
			assert.Equal(t, api.lines, describe(other.check(name, nil)).lines, "%s on %s/%s", name, other.system.GOOS, other.system.GOARCH)
		}
	}

	lists, err := os.ReadDir(promised.Dir(t))
	require.NoError(t, err)
	for _, list := range lists {
		if name, ok := strings.CutSuffix(list.Name(), ".txt"); ok && !strings.HasPrefix(name, "edge-node.") {
			assert.Contains(t, names, strings.ReplaceAll(name, ".", "/"), "a promised package is gone")
		}
	}
}

// The node's routes are constants such as "GET " + StatusPath, in a mux or in a switch.
func TestPromisedRoutes(t *testing.T) {
	const parts = "cmd/edge-node/internal/"
	pattern, l := regexp.MustCompile(`^(GET|POST|PUT|PATCH|DELETE) /\S*$`), newLoader(t, parts+"node")
	var routes []string
	for part, listener := range map[string]string{"admin": "admin", "node": "control", "control": "control", "plane": "control"} {
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		l.check(parts+part, info)
		for _, expression := range info.Types {
			if v := expression.Value; v != nil && v.Kind() == constant.String && pattern.MatchString(constant.StringVal(v)) {
				routes = append(routes, listener+" "+constant.StringVal(v))
			}
		}
	}
	promised.Check(t, "edge-node.routes", routes)
}

func TestEveryPublicPackageHasADocAndAnExampleThatRuns(t *testing.T) {
	l := &loader{t: t, files: token.NewFileSet(), system: build.Default}
	l.system.GOOS = "linux"
	// An example that needs a server or the kernel has a test to run it.
	runsExample := func(file *ast.File) bool {
		return slices.ContainsFunc(file.Decls, func(d ast.Decl) bool {
			f, isFunc := d.(*ast.FuncDecl)
			return isFunc && f.Name.Name == "TestTheExampleRuns"
		})
	}
	for name := range public {
		found := l.find(name)
		assert.True(t, strings.HasPrefix(found.Doc, "Package "+found.Name+" "), "%s has no package doc", name)
		files := l.parse(name, found.XTestGoFiles)
		examples := doc.Examples(files...)
		assert.NotEmpty(t, examples, "%s has no example", name)
		runs := slices.ContainsFunc(examples, func(e *doc.Example) bool { return e.Output != "" })
		assert.True(t, runs || slices.ContainsFunc(files, runsExample), "%s has no example with output", name)
	}
}
