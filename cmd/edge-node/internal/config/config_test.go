package config

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const oneSite = "sites:\n  - name: a\n    hosts: [a.example]\n    origins: [{url: \"http://127.0.0.1:1\"}]\n"

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/full.yaml")
	require.NoError(t, err)
	return PlainText(data)
}

func parseText(text string) (Config, error) {
	return parse("testdata/f", []byte(text), func(path string) ([]byte, error) {
		if filepath.Base(path) == "short.txt" {
			return []byte("short"), nil
		}
		return nil, fs.ErrNotExist
	})
}

func TestEveryKey(t *testing.T) {
	c, err := Load("testdata/full.yaml")
	require.NoError(t, err)
	state, err := filepath.Abs("testdata/state")
	require.NoError(t, err)
	c.Bundle = nil
	patient := OriginTimeouts{Connect: 500 * time.Millisecond, Response: 2 * time.Minute, Stream: 24 * time.Hour}
	assert.Equal(t, Config{
		Node: Node{
			HTTP: ":8080", HTTPS: "[::1]:8443", Admin: "127.0.0.1:9090", PublicHTTPSPort: 443, DataDir: state, AccessLog: LogOff,
			TrustedProxies:    []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("2001:db8::1/128")},
			ProxyProtocolFrom: []netip.Prefix{netip.MustParsePrefix("192.0.2.1/32")},
			Limits:            Limits{Connections: 5000, ConnectionsPerClient: -1, HeaderSize: 32 << 10, QUICRetryRate: 50},
			Timeouts:          ClientTimeouts{time.Second, 2 * time.Second, 3 * time.Second, 4 * time.Second, 5 * time.Second},
		},
		Sites: []Site{{
			Name:            "shop",
			Hosts:           []string{"shop.example", "*.shop.example", "xn--bcher-kva.example"},
			Origins:         []Origin{{URL: &url.URL{Scheme: "https", Host: "app.example"}, HostHeader: "app.example", MaxConnections: 64}},
			RedirectToHTTPS: true, MaxBodySize: 1_500_000, Timeouts: patient,
		}, {
			Name: "rest", Hosts: []string{AnyHost}, Timeouts: patient,
			Origins: []Origin{{URL: &url.URL{Scheme: "http", Host: "127.0.0.1:3000"}}},
		}},
	}, c)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	text := sample(t)
	want, err := parseText(text)
	require.NoError(t, err)
	wide := func(order binary.ByteOrder) string {
		data, err := binary.Append(nil, order, utf16.Encode([]rune("\ufeff"+text)))
		require.NoError(t, err)
		return string(data)
	}
	for name, variant := range map[string]string{
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + text,
		"UTF-16LE":         wide(binary.LittleEndian),
		"UTF-16BE":         wide(binary.BigEndian),
		"no final newline": strings.TrimSpace(text),
		"joined files":     strings.Replace(text, "\nsites:", "\r\n\ufeffsites:", 1),
		"tabs on no key":   strings.Replace(text, "\nsites:", "\n\t\n\t # note\nsites:", 1),
		"comments":         "# hello\n---\n" + strings.ReplaceAll(text, "\n", " # note\n\n") + "...\n",
	} {
		got, err := parseText(variant)
		assert.NoError(t, err, name)
		assert.Equal(t, want.Node, got.Node, name)
		assert.Equal(t, want.Sites, got.Sites, name)
		assert.Equal(t, want.Bundle.Sites, got.Bundle.Sites, name)
		assert.Equal(t, want.Bundle.NodeSection, got.Bundle.NodeSection, name)
	}
}

func TestDurationsInCapitals(t *testing.T) {
	for text, want := range map[string]time.Duration{"500MS": time.Second / 2, "30 S": 30 * time.Second, "1H30M": 90 * time.Minute, "7D": 168 * time.Hour} {
		got, err := parseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestFaults(t *testing.T) {
	node := func(line string) string { return "version: 1\nnode:\n  " + line + "\n" + oneSite }
	site := func(line string) string { return "version: 1\n" + oneSite + "    " + line + "\n" }
	swap := func(old, with string) string { return strings.Replace(site(""), old, with, 1) }
	for _, tc := range []struct{ text, place, message string }{
		{"", "1:1", "the file is empty"},
		{"# only this\n", "1:1", "the file is empty"},
		{"just text", "1:1", `must hold "key: value" pairs`},
		{"version: 1\n\x00", "2:1", "save the file as UTF-8"},
		{oneSite, "1:1", `needs the key "version"`},
		{"version: 2\n" + oneSite, "1:10", "reads version 1"},
		{"version: 1\nsites: []", "2:8", "sites is empty"},
		{"version: 1\nnode:\n\thttp: x\n", "3:1", "not tabs"},
		{"version:\u00a01\n" + oneSite, "1:1", "no-break space"},
		{"```yaml\n" + site(""), "1:1", "Markdown fence"},
		{site("") + "---\na: b", "8:1", "second YAML document"},
		{"a: " + strings.Repeat("[", 100_000), "1:35", "nested more than 32"},
		{strings.Repeat("- ", 100_000), "1:65", "nested more than 32"},
		{strings.Repeat("key:\n  - a: 1\n", 10_000), "401:1", "more than 200 keys"},
		{node("http: !!str x"), "3:9", "tags are not supported"},
		{node("htps: :1"), "3:3", `unknown key "htps": did you mean "https"?`},
		{node("trustedProxies: []"), "3:3", `did you mean "trusted_proxies"?`},
		{node("limits: {zebra: 1}"), "3:12", "the keys here are connections, connections_per_client, dns_response_rate, header_size, inspected_bodies, quic_retry_rate"},
		{node("http: 8080"), "3:9", "write 127.0.0.1:8080"},
		{node("http: [a]"), "3:9", "must be a single value"},
		{node("http: :80\n  admin: :80"), "4:10", `address ":80" is already claimed on line 3`},
		{node("trusted_proxies: 10.0.0.0/8"), "3:20", "must be a list"},
		{node("trusted_proxies: [10.0.0.1/8]"), "3:21", "write 10.0.0.0/8 for the network"},
		{node("timeouts: {idle: 30}"), "3:20", "with a unit"},
		{node("timeouts: {idle: 1M}"), "3:20", "minutes or months"},
		{node("http: “:8080”"), "3:9", "curly quotes"},
		{node("limits: {connections: 0}"), "3:25", "from 1 to"},
		{node("limits: {header_size: 2MiB}"), "3:25", "from 1KiB to 1MiB"},
		{node("access_log: false"), "3:15", "would name a file"},
		{node("data_dir: ~/x"), "3:13", "write the full path"},
		{node("admin_token_file: short.txt"), "3:21", "16 to 1024"},
		{site("name: b"), "6:5", "already set on line 3"},
		{site("max_body_size: 10M"), "6:20", "not a size"},
		{site("redirect_to_https: maybe"), "6:24", "neither true nor false"},
		{site("certificates: [{cert_file: short.txt}]"), "6:20", `needs the key "key_file"`},
		{site("certificates: [{cert_file: gone, key_file: short.txt}]"), "6:32", "does not exist"},
		{site("certificates: [{cert_file: short.txt, key_file: short.txt}]"), "6:20", "must be a PEM chain"},
		{swap("origins", "origin"), "5:5", `did you mean "origins"?`},
		{swap("name: a", "name: a b"), "3:11", "not a name"},
		{swap("name: a", `name: ""`), "3:11", "has no value"},
		{swap("a.example", "a.example, A.example."), "4:24", `host "a.example" is already claimed on line 4`},
		{swap("a.example", "https://a.example"), "4:13", "no scheme, port or path"},
		{swap("a.example", "*.a.example"), "4:13", "put quotes around"},
		{swap("a.example", `"\e[2J"`), "4:13", `"\x1b[2J" is not a host`},
		{swap("http://", ""), "5:21", "not an origin's URL"},
		{swap(":1", ":99999"), "5:21", "not an origin's URL"},
		{swap(":1", ":1/app"), "5:21", "write http://127.0.0.1:1"},
		{swap("//", "//me:SECRET@"), "5:21", "cannot hold a user name"},
		{swap("}]", "}, {url: http://127.0.0.1:1/}]"), "5:50", "already claimed on line 5"},
	} {
		_, err := parseText(tc.text)
		if assert.Error(t, err, tc.message) {
			assert.Contains(t, err.Error(), "testdata/f:"+tc.place+": ")
			assert.Contains(t, err.Error(), tc.message)
			assert.NotContains(t, err.Error(), "\n", "one fault is one error")
			assert.NotContains(t, err.Error(), "SECRET")
		}
	}
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	networks := "  proxy_protocol_from: &n [" + strings.Repeat("10.0.0.1,", maxNetworks) + "]\n"
	_, err := parseText("version: 1\nnode:\n" + networks + "sites:\n" + strings.Repeat("- hosts: *n\n", 2000))
	assert.ErrorContains(t, err, "stopped after 100 errors")
}

func TestTenThousandSites(t *testing.T) {
	var text strings.Builder
	text.WriteString("version: 1\nsites:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "  - name: s%d\n    hosts: [s%[1]d.example]\n    origins: [{url: \"http://127.0.0.1:1\"}]\n", i)
	}
	c, err := parseText(text.String())
	require.NoError(t, err)
	assert.Len(t, c.Sites, 10_000)
}

func TestAnOversizedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.yaml")
	require.NoError(t, os.WriteFile(path, make([]byte, maxFileSize+1), 0o600))
	_, err := Load(path)
	assert.ErrorContains(t, err, "over the limit of 4 MiB")
}

func TestListenersDefaultOnlyTogether(t *testing.T) {
	for _, tc := range []struct{ given, want [2]string }{
		{[2]string{}, [2]string{"127.0.0.1:8080", "127.0.0.1:8443"}},
		{[2]string{":80", ""}, [2]string{":80", ""}},
		{[2]string{"", ":443"}, [2]string{"", ":443"}},
	} {
		n := Config{Node: Node{HTTP: tc.given[0], HTTPS: tc.given[1]}}.WithDefaults().Node
		assert.Equal(t, tc.want, [2]string{n.HTTP, n.HTTPS})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	f.Add("version: 1\n" + oneSite)
	f.Add("? &a [*a]\n: |\n  x\n<<: *a\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseText(text)
		if faults, ok := errors.AsType[*Error](err); ok {
			for _, p := range faults.Problems {
				assert.False(t, strings.ContainsFunc(p.Message, unicode.IsControl), p.Message)
			}
			return
		}
		require.NoError(t, err)
		require.True(t, len(c.Sites) > 0 || c.Node.Root != "")
		for _, s := range c.Sites {
			travelled, err := c.Bundle.Compiler.Site(c.Bundle.Sites[s.Name], c.Bundle.Blobs.Load)
			require.NoError(t, err)
			travelled.WAF = s.WAF
			require.Equal(t, s, travelled)
			require.NotEmpty(t, s.Name)
			require.NotEmpty(t, s.Hosts)
			require.NotNil(t, s.Origins[0].URL)
		}
	})
}
