package conformance

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type script struct {
	name   string
	source []byte
	visits []visit
}

type visit struct {
	method, target, body string
	header               http.Header
	outcome              string // a status, "error" or "cut"
}

func readScripts(t *testing.T) []script {
	checks, err := os.ReadFile(filepath.Join("testdata", "checks.js"))
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join("testdata", "*", "*.js"))
	require.NoError(t, err)
	var scripts []script
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		group := filepath.Base(filepath.Dir(file))
		if group == "api" {
			source = append(source, checks...)
		}
		name := group + "/" + strings.TrimSuffix(filepath.Base(file), ".js")
		scripts = append(scripts, script{name: name, source: source, visits: parseVisits(t, file, string(source))})
	}
	return scripts
}

var requestLine = regexp.MustCompile(`^([A-Z]+) (/\S*) -> (\d{3}|error|cut)$`)

func parseVisits(t *testing.T, file, source string) []visit {
	var visits []visit
	for line := range strings.Lines(source) {
		line, ok := strings.CutPrefix(strings.TrimSpace(line), "// > ")
		if !ok {
			continue
		}
		if m := requestLine.FindStringSubmatch(line); m != nil {
			visits = append(visits, visit{method: m[1], target: m[2], outcome: m[3], header: http.Header{}})
			continue
		}
		require.NotEmpty(t, visits, "%s: %q is not a request line", file, line)
		last := &visits[len(visits)-1]
		if body, ok := strings.CutPrefix(line, "= "); ok {
			last.body += body
			continue
		}
		name, value, ok := strings.Cut(line, ": ")
		require.True(t, ok, "%s: %q is not a header", file, line)
		last.header.Add(name, value)
	}
	if visits == nil {
		return []visit{{method: http.MethodGet, target: "/", outcome: "200", header: http.Header{}}}
	}
	return visits
}
