package manual

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	figure = regexp.MustCompile(`^([\d,.]+)(?: (\w+))?$`)
	units  = map[string]float64{
		"": 1, "bytes": 1, "million": 1e6, "GB": 1e9, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"ms": float64(time.Millisecond), "s": float64(time.Second), "min": float64(time.Minute), "h": float64(time.Hour),
	}
)

// TestFiguresAreTheCodes checks each link such as [8 KiB](../cache/key.go "maxKeyBytes") against the name in its title.
func TestFiguresAreTheCodes(t *testing.T) {
	m, files, count := Read(t), token.NewFileSet(), 0
	for _, page := range m.Pages {
		for _, link := range page.Links {
			if !strings.HasSuffix(link.Target, ".go") || link.Title == "" {
				continue
			}
			count++
			match := figure.FindStringSubmatch(link.Text)
			if match == nil || units[match[2]] == 0 {
				t.Errorf("%s: %q is not a number and a known unit", link.Place, link.Text)
				continue
			}
			stated, err := strconv.ParseFloat(strings.ReplaceAll(match[1], ",", ""), 64)
			require.NoError(t, err, link.Place.String())
			path, _ := resolve(link)
			file, err := parser.ParseFile(files, filepath.Join(m.Root, path), nil, 0)
			if !assert.NoError(t, err, link.Place.String()) {
				continue
			}
			info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
			config := types.Config{Importer: onlyDurations{}, Error: func(error) {}}
			_, _ = config.Check(path, files, []*ast.File{file}, info) // one file lacks much, but its constants still have values
			if values := valuesOf(link.Title, file, info); !slices.Equal(values, []float64{stated * units[match[2]]}) {
				t.Errorf("%s: the page says %s, and %s in %s is %.0f", link.Place, link.Text, link.Title, path, values)
			}
		}
	}
	assert.NotZero(t, count)
}

// onlyDurations imports the units of time and nothing else, so that no package has to be built.
type onlyDurations struct{}

func (onlyDurations) Import(path string) (*types.Package, error) {
	pkg := types.NewPackage(path, filepath.Base(path))
	for name, unit := range map[string]time.Duration{"Millisecond": time.Millisecond, "Second": time.Second, "Minute": time.Minute, "Hour": time.Hour} {
		pkg.Scope().Insert(types.NewConst(token.NoPos, pkg, name, types.Typ[types.Int64], constant.MakeInt64(int64(unit))))
	}
	pkg.MarkComplete()
	return pkg, nil
}

// valuesOf returns the constants that a file gives a name: by a declaration, in a literal, or as a
// default, as in cmp.Or(o.Name, 5).
func valuesOf(name string, file *ast.File, info *types.Info) (values []float64) {
	note := func(named, value ast.Expr) {
		text := types.ExprString(named)
		if known := info.Types[value].Value; known != nil && (text == name || strings.HasSuffix(text, "."+name)) {
			number, _ := constant.Float64Val(constant.ToFloat(known))
			values = append(values, number)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ValueSpec:
			for i, value := range node.Values {
				note(node.Names[i], value)
			}
		case *ast.KeyValueExpr:
			note(node.Key, node.Value)
		case *ast.CallExpr:
			if len(node.Args) == 2 {
				note(node.Args[0], node.Args[1])
			}
		}
		return true
	})
	return slices.Compact(values)
}
