package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/manual"
)

const (
	siteBasics = "hosts: [shop.example]\norigins: [{url: \"http://127.0.0.1:3000\"}]\n"
	siteStart  = "sites:\n  - name: shop\n"
)

func indented(text, by string) string {
	return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, by+"$1")
}

// wholeFile puts a fragment where its first key belongs. A line "# …" in a site stands for its hosts and origins.
func wholeFile(fragment string) string {
	has := func(keys string) bool { return regexp.MustCompile(`(?m)^(` + keys + `):`).MatchString(fragment) }
	text := strings.ReplaceAll(fragment, "    # …\n", indented(siteBasics, "    "))
	aSite := siteStart + indented(siteBasics, "    ")
	switch {
	case has("version"):
		return text
	case has("sites|zones"):
	case has("node|rollout"):
		text += aSite
	case has("origins|pools"):
		text = siteStart + indented("hosts: [shop.example]\n"+text, "    ")
	default:
		text = aSite + indented(text, "    ")
	}
	return "version: 1\n" + text
}

// namedFiles returns a directory with the files that the manual's examples name.
func namedFiles(t *testing.T, m manual.Manual) string {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0), DNSNames: []string{"shop.example", "*.shop.example", "*.tenants.example"}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	features, err := os.ReadFile(filepath.Join(m.Root, "cmd", "edge-node", "bot-features.yaml"))
	require.NoError(t, err)

	dir, secret := t.TempDir(), rand.Text()+rand.Text()
	for names, content := range map[string]string{
		"shop.crt tenants.crt ca.pem edge.pem etcd-ca.pem etcd.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		"shop.key tenants.key edge.key etcd.key":                    string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),

		"cluster.secret courier.key": secret,
		"xfr.key":                    base64.StdEncoding.EncodeToString([]byte(secret)),
		"shop.zone":                  m.Page("docs/dns.md").Code("zone")[0].Text,
		"bot-features.yaml":          string(features),
		"searchbot.json":             `{"prefixes": [{"ipv4Prefix": "192.0.2.0/24"}]}`,
		"worker.js":                  m.Page("docs/edge-code.md").Code("js")[0].Text,
		"days.json":                  `{"EC": 1, "ZE": 5}`,
		"tuning.conf":                "SecRuleRemoveById 920350",
	} {
		for name := range strings.FieldsSeq(names) {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
	}
	return dir
}

// TestTheManualsFilesPassCheck gives "edge-node check" each snippet, as a file or as one that a file names.
func TestTheManualsFilesPassCheck(t *testing.T) {
	m := manual.Read(t)
	dir := namedFiles(t, m)
	for _, page := range m.Pages {
		for _, block := range page.Blocks {
			var fragment string
			switch {
			case block.NotChecked != "":
				continue
			case block.Language == "yaml" && strings.Contains(block.Text, "\nsignals:"):
				fragment = "bots: {features: snippet}\n"
			case block.Language == "yaml":
				fragment = block.Text
			case block.Language == "zone":
				fragment = "zones: [{name: shop.example, file: snippet}]\n"
			case block.Language == "seclang":
				fragment = "waf: {crs: {after: [snippet]}}\n"
			case block.Language == "expression":
				fragment = fmt.Sprintf("waf: {rules: [{id: a, action: log, expression: %s}]}\n", strconv.Quote(block.Text))
			default:
				continue
			}
			file, text := filepath.Join(dir, "edge.yaml"), wholeFile(fragment)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "snippet"), []byte(block.Text), 0o600))
			require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			_, err := runCommand("check", file)
			assert.NoError(t, err, "%s, checked as:\n%s", block.Place, text)
		}
	}
}
