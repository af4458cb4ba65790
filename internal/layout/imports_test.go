package layout

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/foreshore-go/foreshore"

type rule struct {
	// blocks are the public packages that it and its internal packages may import. A subpackage
	// may also import its parent and its siblings, and any package the root's internal ones.
	blocks []string
	// modules are all the outside modules that importing it may link.
	modules []string
}

var (
	metro      = []string{"github.com/dgryski/go-metro"}
	secLang    = []string{"github.com/corazawaf/libinjection-go", "golang.org/x/sys"}
	ebpf       = []string{"github.com/cilium/ebpf", "golang.org/x/sys"}
	caching    = []string{"github.com/dgryski/go-metro", "golang.org/x/sys"}
	etcdClient = []string{
		"go.etcd.io/etcd/client/v3", "go.etcd.io/etcd/client/pkg/v3", "go.etcd.io/etcd/api/v3", "github.com/coreos/go-semver",
		"github.com/coreos/go-systemd/v22", "github.com/golang/protobuf", "github.com/grpc-ecosystem/grpc-gateway/v2", "go.uber.org/multierr",
		"go.uber.org/zap", "golang.org/x/net", "golang.org/x/text", "google.golang.org/genproto/googleapis/api",
		"google.golang.org/genproto/googleapis/rpc", "google.golang.org/grpc", "google.golang.org/protobuf",
	}
	javaScript = []string{
		"modernc.org/libquickjs", "modernc.org/libc", "modernc.org/mathutil", "modernc.org/memory", "github.com/dustin/go-humanize",
		"github.com/google/uuid", "github.com/remyoudompheng/bigfft", "github.com/mattn/go-isatty", "github.com/ncruces/go-strftime",
		"github.com/nlnwa/whatwg-url", "github.com/bits-and-blooms/bitset", "github.com/andybalholm/brotli",
		"golang.org/x/net", "golang.org/x/sync", "golang.org/x/sys", "golang.org/x/text",
	}
	s3Client = []string{
		"github.com/minio/minio-go/v7", "github.com/cespare/xxhash/v2", "github.com/dustin/go-humanize", "github.com/google/uuid",
		"github.com/klauspost/compress", "github.com/klauspost/cpuid/v2", "github.com/klauspost/crc32", "github.com/minio/crc64nvme",
		"github.com/minio/md5-simd", "github.com/philhofer/fwd", "github.com/rs/xid", "github.com/tinylib/msgp", "github.com/zeebo/xxh3",
		"go.yaml.in/yaml/v3", "golang.org/x/crypto", "golang.org/x/net", "golang.org/x/sys", "golang.org/x/text", "gopkg.in/ini.v1",
	}
)

var public = map[string]rule{
	"countmin":                       {nil, metro},
	"packet":                         {},
	"fingerprint":                    {[]string{"packet", "countmin"}, metro},
	"bpf":                            {[]string{"packet"}, ebpf},
	"l4drop":                         {[]string{"fingerprint", "packet", "bpf"}, slices.Concat(metro, ebpf)},
	"l4drop/dosd":                    {[]string{"fingerprint", "packet", "bpf"}, slices.Concat(metro, ebpf)},
	"forwarding":                     {[]string{"packet", "bpf"}, ebpf},
	"forwarding/conductor":           {nil, ebpf},
	"forwarding/conductor/etcdstore": {nil, slices.Concat(ebpf, etcdClient)},
	"daisychain":                     {[]string{"forwarding", "packet", "bpf"}, slices.Concat(ebpf, []string{"github.com/vishvananda/netlink", "github.com/vishvananda/netns"})},
	"forwarding/quicid":              {nil, []string{"github.com/quic-go/quic-go", "golang.org/x/crypto", "golang.org/x/net", "golang.org/x/sys"}},
	"waf":                            {[]string{"regex"}, []string{"golang.org/x/sys"}},
	"waf/seclang":                    {[]string{"regex"}, secLang},
	"waf/crs":                        {[]string{"regex"}, append(secLang, "github.com/corazawaf/coraza-coreruleset/v4")},
	"cache/ring":                     {nil, metro},
	"cache":                          {nil, caching},
	"tieredcache":                    {[]string{"cache"}, caching},
	"tieredcache/reserve":            {[]string{"cache"}, slices.Concat(metro, s3Client)},
	"quicksilver":                    {nil, []string{"go.etcd.io/bbolt", "golang.org/x/sys"}},
	"regex":                          {nil, []string{"golang.org/x/sys"}},
	"workers":                        {nil, javaScript},
	"ratelimit":                      {},
	"rollout":                        {nil, []string{"golang.org/x/sys"}},
}

type goPackage struct {
	module        string
	imports, deps []string
}

// list returns every package that the module builds on a system, with its own under their short names.
func list(t *testing.T, system string) map[string]goPackage {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f",
		`{{.ImportPath}}|{{with .Module}}{{.Path}}{{end}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	cmd.Dir, cmd.Env, cmd.Stderr = "../..", append(os.Environ(), "GOOS="+system), t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	packages := map[string]goPackage{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), module+"/", "")) {
		parts := strings.Split(line, "|")
		packages[parts[0]] = goPackage{parts[1], strings.Fields(parts[2]), strings.Fields(parts[3])}
	}
	return packages
}

func top(path string) string {
	first, _, _ := strings.Cut(path, "/")
	return first
}

func mayImport(from, to string) bool {
	owner, _, _ := strings.Cut(from, "/internal/")
	_, isPublic := public[to]
	switch top(from) {
	case "cmd":
		return true // the compiler keeps it out of the blocks' internal packages
	case "examples":
		return isPublic || from == "examples/edge-network" && to == "internal/testlab"
	case "internal":
		// Only what serves tests may reach further, and no block links that.
		return top(to) == "internal" || to == "countmin" || to == "packet" || isForTests(from)
	}
	return top(to) == top(from) || top(to) == "internal" || slices.Contains(public[owner].blocks, to)
}

func isForTests(path string) bool {
	return strings.HasPrefix(path, "internal/testlab") || path == "internal/traffic"
}

func TestImportRules(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		packages := list(t, system)
		for path, p := range packages {
			if p.module != module {
				continue
			}
			for _, imported := range p.imports {
				if packages[imported].module == module {
					assert.True(t, mayImport(path, imported), "%s may not import %s", path, imported)
				}
			}
			if _, listed := public[path]; !listed {
				isPrivate := top(path) == "cmd" || top(path) == "examples" || slices.Contains(strings.Split(path, "/"), "internal")
				assert.True(t, isPrivate, "%s is public, and needs a rule in this test", path)
			}
		}
		for path, rule := range public {
			require.Contains(t, packages, path)
			linked := map[string]bool{}
			for _, dep := range packages[path].deps {
				assert.False(t, isForTests(dep), "%s links %s", path, dep)
				if m := packages[dep].module; m != "" && m != module {
					linked[m] = true
				}
			}
			assert.Subset(t, rule.modules, slices.Collect(maps.Keys(linked)), "the outside modules of %s on %s", path, system)
		}
	}
}

func TestTheModuleCanBeFetchedAsItIs(t *testing.T) {
	text, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `(?m)^(replace|tool)\b`, string(text))
}
