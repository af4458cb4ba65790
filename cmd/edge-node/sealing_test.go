//go:build unix

package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const withFiles = "certificates: [{cert_file: shop.crt, key_file: shop.key}]"

// alone starts a node that has no root, with more keys in its node section.
func (f *fleet) alone(name, keys, sites string) *fleetNode {
	f.write(name+".yaml", fmt.Sprintf("version: 1\nnode: {name: %s, data_dir: %[1]s, http: \"127.0.0.1:0\"%s, %s}\n%s", name, withTLS, keys, sites))
	n := &fleetNode{fleet: f, name: name}
	f.t.Cleanup(n.kill)
	n.start()
	return n
}

// writePair writes shop.crt and shop.key, and returns the certificate and the key in each form that could leak.
func (f *fleet) writePair() (leaf *x509.Certificate, secrets []string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(f.t, err)
	template := &x509.Certificate{DNSNames: []string{"*.example"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(f.t, err)
	leaf, err = x509.ParseCertificate(der)
	require.NoError(f.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(f.t, err)
	scalar, err := key.Bytes()
	require.NoError(f.t, err)
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	f.write("shop.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	f.write("shop.key", keyPEM)
	return leaf, []string{"PRIVATE KEY", strings.Split(keyPEM, "\n")[2], string(scalar)}
}

// assertNowhere searches files, and all that is in directories.
func (f *fleet) assertNowhere(secrets []string, names ...string) {
	f.t.Helper()
	for _, name := range names {
		searched := 0
		require.NoError(f.t, filepath.WalkDir(filepath.Join(f.dir, name), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, _ := os.ReadFile(path) // a running node's draft may be gone
			searched += len(data)
			for _, secret := range secrets {
				assert.False(f.t, bytes.Contains(data, []byte(secret)), "%s holds %q", path, secret)
			}
			return nil
		}))
		assert.Positive(f.t, searched, name)
	}
}

func (n *fleetNode) assertPresents(leaf *x509.Certificate, when string) {
	n.t.Helper()
	assert.True(n.t, n.presents("shop.example")[0].Equal(leaf), when)
}

func TestKeyFilesAreReloadedAndRestSealedThroughARotation(t *testing.T) {
	var first *x509.Certificate
	var secrets []string
	f := newFleet(t, func(f *fleet) string {
		first, secrets = f.writePair()
		return f.siteWith(withFiles)
	}, "a"+withTLS, "b"+withTLS)
	a, b := f.nodes["a"], f.nodes["b"]
	leaf, more := f.writePair()
	f.write("said", b.mustRun("apply", "a.yaml", "--emergency", "-m", "renewed")+b.mustRun("status", "--json")+b.mustRun("history", "--json"))
	b.assertPresents(leaf, "without a restart")
	assert.True(t, b.status().TLS.Certificates[0].Expires.Equal(leaf.NotAfter))
	b.mustRun("store", "backup", "old.backup")

	// The root's file must not be where the key comes from.
	text, err := os.ReadFile(filepath.Join(f.dir, "a.yaml"))
	require.NoError(t, err)
	nodeSection, _, _ := strings.Cut(string(text), "sites:")
	f.write("a.yaml", nodeSection)
	old, next := strings.Repeat("secret", 6), strings.Repeat("another", 6)
	for _, lines := range []string{next + "\n" + old, next} {
		b.stop()
		a.stop()
		f.write("secret", lines)
		a.start()
		b.start()
		f.await("b to catch up", func() bool {
			return b.status().Configuration.Position == a.status().Configuration.Position && f.hasRootHeardAll()
		})
		a.assertPresents(leaf, "on the root")
		b.assertPresents(leaf, "on the replica")
	}

	output, err := a.run("store", "restore", "old.backup")
	assert.Error(t, err)
	assert.Contains(t, output, "the backup is not restored: it is sealed with a secret that this node does not have")
	b.mustRun("rollback", "--reason", "the history is sealed anew too")
	b.assertPresents(first, "after a rollback")
	f.assertNowhere(append(secrets, more...), "a", "b", "a.log", "b.log", "old.backup", "said")
}

func TestANodeAloneMovesItsKeysToAnotherMachineAndIntoACluster(t *testing.T) {
	f := &fleet{t: t, dir: t.TempDir(), origin: "http://127.0.0.1:1"}
	leaf, secrets := f.writePair()
	first := f.alone("first", "", f.siteWith(withFiles))
	first.mustRun("store", "backup", "first.backup")
	first.stop()

	second := f.alone("second", "", f.siteWith())
	output, err := second.run("store", "restore", "first.backup")
	assert.Error(t, err)
	assert.Contains(t, output, "add that secret to node.secret_file")
	second.stop()
	second = f.alone("second", "secret_file: first/store.secret", f.siteWith())
	second.mustRun("store", "restore", "first.backup")
	second.assertPresents(leaf, "from the backup")

	f.write("secret", strings.Repeat("secret", 6))
	joined := f.alone("first", `root: first, cluster: {secret_file: secret, peers: {listen: "127.0.0.1:0"}, gossip: {listen: "127.0.0.1:0"}}`, "")
	joined.stop()
	require.NoError(t, os.Remove(filepath.Join(f.dir, "first", "store.secret")))
	joined.start()
	joined.assertPresents(leaf, "with the cluster's secret alone")
	f.assertNowhere(secrets, "first", "second", "first.log", "second.log", "first.backup")
}
