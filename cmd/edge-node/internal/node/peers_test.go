package node_test

import (
	"compress/gzip"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

const nginxConfig = `daemon off; master_process off; pid nginx.pid; events {}
http {
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  access_log off; gzip on; gzip_vary on; keepalive_requests 3;
  server { listen unix:%s; root .; location /upload { dav_methods PUT; } }
}`

// frontNginx serves page from a real nginx, over a Unix socket so that no port has to be guessed.
func frontNginx(t *testing.T, page string) *edge {
	program := testlab.Program(t, "nginx")
	dir := t.TempDir()
	socket := filepath.Join(dir, "s")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, socket), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "page.html"), []byte(page), 0o600))
	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	require.NoError(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() })
	connect := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	eventually(t, func() bool {
		conn, err := connect(t.Context(), "", "")
		return err == nil && conn.Close() == nil
	})
	return frontURL(t, "http://127.0.0.1:1", func(_ *config.Config, opts *node.Options) { opts.Origins.Dial = connect })
}

func TestNginxAsOrigin(t *testing.T) {
	t.Parallel()
	page := strings.Repeat(rand.Text(), 10_000)
	e := frontNginx(t, page)
	for _, protocol := range protocols {
		v := e.visitor(protocol)
		with := func(name, value string) *http.Response {
			r := v.request(http.MethodGet, "/page.html", nil)
			r.Header.Set(name, value)
			return v.do(r)
		}
		whole := v.get("/page.html")
		assert.True(t, page == text(t, whole))
		assert.Equal(t, page[10:20], text(t, with("Range", "bytes=10-19")))
		assert.Equal(t, http.StatusNotModified, with("If-None-Match", whole.Header.Get("ETag")).StatusCode)
		assert.EqualValues(t, len(page), v.do(v.request(http.MethodHead, "/page.html", nil)).ContentLength)

		unzipped, err := gzip.NewReader(with("Accept-Encoding", "gzip").Body)
		require.NoError(t, err)
		assert.True(t, page == text(t, &http.Response{Body: unzipped}))

		created := v.do(v.request(http.MethodPut, "/upload-"+protocol, io.MultiReader(strings.NewReader(page))))
		assert.Equal(t, http.StatusCreated, created.StatusCode)
		assert.True(t, page == text(t, v.get("/upload-"+protocol)))
	}
	assert.Empty(t, e.Status().Sites[0].Failures)
}

func TestGtlsclientFetchesAPageOverHTTP3(t *testing.T) {
	t.Parallel()
	program := testlab.Program(t, "gtlsclient")
	page := strings.Repeat(rand.Text(), 10_000)
	for _, retry := range []bool{false, true} {
		e := front(t, says(page), configured(func(c *config.Config) {
			if retry {
				c.Node.Limits.Connections = 2
			}
		}))
		text(t, e.visitor("plain").get("/")) // half fills the small node
		host, port, _ := net.SplitHostPort(e.Listeners().HTTPS)
		dir := t.TempDir()
		output, err := exec.CommandContext(deadline(t), program, "-q", "--exit-on-all-streams-close", "--download="+dir,
			host, port, "https://localhost:"+port+"/page.html").CombinedOutput()
		require.NoError(t, err, "%s", output)
		got, err := os.ReadFile(filepath.Join(dir, "page.html"))
		require.NoError(t, err)
		assert.True(t, page == string(got))
		assert.Equal(t, retry, e.Status().Connections.QUICRetries > 0)
	}
}
