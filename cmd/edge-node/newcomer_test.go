//go:build unix

package main

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANewNodeShowsNoCertificateBeforeItHasItsSites(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(f *fleet) string { return "sites:\n" + f.site("shop", "one") }, "a", `b, https: "127.0.0.1:0"`)
	root, newcomer := f.nodes["a"], f.nodes["b"]
	root.kill()
	newcomer.kill()
	require.NoError(t, os.RemoveAll(filepath.Join(f.dir, "b")))
	newcomer.start()
	namesShown := func() []string {
		conn, err := tls.Dial("tcp", newcomer.status().Listeners.HTTPS, &tls.Config{ServerName: "shop.example", InsecureSkipVerify: true})
		if err != nil {
			return nil
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].DNSNames
	}
	require.Empty(t, namesShown())

	root.start()
	var names []string
	f.await("a handshake", func() bool {
		names = namesShown()
		return names != nil
	})
	assert.Equal(t, []string{"shop.example"}, names)
}
