package browsertest

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/dashboard"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/workers"
)

// token has what a link must escape, and what a careless reader of one would change.
const token = "a+b/c=d%41&e#f?0123456789"

// nodeFileVariable has the test binary serve that file, for nodes that must be wholly in a namespace.
const nodeFileVariable = "FORESHORE_TEST_NODE"

func TestMain(m *testing.M) {
	workers.RunIfChild()
	file := os.Getenv(nodeFileVariable)
	if file == "" {
		os.Exit(m.Run())
	}
	c, err := config.Load(file)
	if err == nil {
		_, err = node.Start(c, node.Options{})
	}
	if err == nil {
		_, err = io.Copy(io.Discard, os.Stdin) // until the test ends
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// lab is a folder of nodes' files, and an origin.
type lab struct {
	t           *testing.T
	dir, origin string
}

func newLab(t *testing.T) *lab {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		fmt.Fprint(w, "hello")
	}))
	t.Cleanup(origin.Close)
	l := &lab{t: t, dir: t.TempDir(), origin: origin.URL}
	l.write("token", token)
	l.write("secret", strings.Repeat("s", 32))
	return l
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) write(name, content string) string {
	require.NoError(l.t, os.WriteFile(l.path(name), []byte(content), 0o600))
	return l.path(name)
}

// describe takes more keys of the node section, and the rest of the file.
func (l *lab) describe(name, keys, rest string) string {
	return l.write(name+".yaml", fmt.Sprintf(`version: 1
node: {name: %s, data_dir: %[1]s, admin_token_file: token, access_log: %[1]s.log, overload: {enabled: false}, reverse_dns: off, %s}
%s`, name, keys, strings.ReplaceAll(rest, "ORIGIN", fmt.Sprintf("origins: [{url: %q}]", l.origin))))
}

// start has the node write all its messages to the file of its access log.
func (l *lab) start(file string, opts node.Options) *node.Node {
	c, err := config.Load(file)
	require.NoError(l.t, err)
	log, err := os.OpenFile(c.Node.AccessLog, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { log.Close() })
	opts.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	n, err := node.Start(c, opts)
	require.NoError(l.t, err)
	l.t.Cleanup(n.Close)
	return n
}

const (
	onLoopback = `http: "127.0.0.1:0", admin: "127.0.0.1:0", trusted_proxies: [127.0.0.1]`
	plainSite  = `sites: [{name: shop, hosts: ["*"], ORIGIN, floods: {mode: off}}]`
)

func link(n *node.Node) string { return dashboard.Link(n.Listeners().Admin, token) }

// visit sends the target as it is.
func (l *lab) visit(n *node.Node, target, agent string) int {
	r, err := http.NewRequestWithContext(l.t.Context(), http.MethodGet, "http://"+n.Listeners().HTTP, nil)
	require.NoError(l.t, err)
	r.URL.Opaque, r.URL.RawQuery, _ = strings.Cut(target, "?")
	r.Header = http.Header{"User-Agent": {agent}, "X-Forwarded-For": {"203.0.113.9"}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	require.NoError(l.t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(l.t, err)
	return response.StatusCode
}
