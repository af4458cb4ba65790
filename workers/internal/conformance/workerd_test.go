package conformance

import (
	"bytes"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

const workerdConfig = `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "origin", external = (address = %q, http = ())),
    (name = "kv", external = (address = %q, http = ())),
    %s
  ],
  sockets = [%s],
);
`

const workerdService = `(name = "%[1]s", worker = (
      modules = [(name = "worker.js", esModule = embed "%[1]s.js")],
      compatibilityDate = "2026-01-01",
      globalOutbound = "origin",
      bindings = [
        (name = "SHOP", text = %[2]q), (name = "REMOTE", text = %[3]q), (name = "TOKEN", text = %[4]q),
        (name = "STORE", kvNamespace = "kv"),
      ],
    )),
`

// startWorkerd runs all the scripts in one process, and returns each one's address.
func startWorkerd(t *testing.T, scripts []script, origin *httptest.Server) []string {
	dir := t.TempDir()
	var said bytes.Buffer
	cmd := exec.Command(testlab.Program(t, "workerd"), "serve", "config.capnp")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &said, &said
	kv := httptest.NewServer(content)
	t.Cleanup(kv.Close)

	var services, sockets strings.Builder
	var addresses []string
	for i, s := range scripts {
		name := strings.ReplaceAll(s.name, "/", "-")
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".js"), s.source, 0o600))
		fmt.Fprintf(&services, workerdService, name, shop, origin.URL, token)
		fmt.Fprintf(&sockets, "(name = %[1]q, service = %[1]q, http = ()),\n", name)

		// An inherited socket holds requests until workerd is ready, and refuses them if it exits.
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		require.NoError(t, err)
		file, err := listener.File()
		require.NoError(t, err)
		defer file.Close()
		addresses = append(addresses, listener.Addr().String())
		require.NoError(t, listener.Close())
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		cmd.Args = append(cmd.Args, fmt.Sprintf("--socket-fd=%s=%d", name, 3+i))
	}
	config := fmt.Appendf(nil, workerdConfig, origin.Listener.Addr(), kv.Listener.Addr(), &services, &sockets)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.capnp"), config, 0o600))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("workerd said:\n%s", &said)
		}
	})
	return addresses
}
