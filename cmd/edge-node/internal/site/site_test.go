package site

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

func testHosts() hostTable {
	table := newHostTable(0)
	for _, host := range []string{"shop.example", "*.shop.example", "*.eu.shop.example", "::1", "*"} {
		_ = table.add(&Site{name: host, hosts: []string{host}})
	}
	return table
}

func TestTheMostSpecificClaimWins(t *testing.T) {
	table := testHosts()
	for authority, want := range map[string]string{
		"SHOP.example.:8080":           "shop.example",
		"a.b.shop.example":             "*.shop.example",
		"eu.shop.example":              "*.shop.example",
		"a.eu.shop.example":            "*.eu.shop.example",
		"[::1]":                        "::1",
		"[::1]:443":                    "::1",
		"myshop.example":               "*",
		"shop.example:other.example":   "*",
		"other.example:.shop.example:": "*",
		"[shop.example]":               "*",
		"":                             "*",
	} {
		assert.Equal(t, want, table.find(authority).name, authority)
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("shop.example:80")
	table := testHosts()
	f.Fuzz(func(t *testing.T, authority string) {
		if table.find(authority).name == "shop.example" {
			assert.Regexp(t, `^shop\.example\.?(:\d*)?$`, strings.ToLower(authority))
		}
	})
}

func entryFor(text string) *logEntry {
	r := &http.Request{Method: text, Host: text, RequestURI: "/" + text + "?SECRET", URL: new(url.URL), Header: http.Header{"User-Agent": {text}}}
	return &logEntry{request: r, response: &recorder{status: 200}}
}

func FuzzLogLine(f *testing.F) {
	f.Add("\"\\\n\x1b[2J\xff")
	f.Add(strings.Repeat("\x00", 5000))
	f.Fuzz(func(t *testing.T, text string) {
		line := entryFor(text).append(nil)
		require.Regexp(t, "^[ -~]+\n$", string(line))
		require.Less(t, len(line), 12<<10)
		var fields struct{ Path string }
		require.NoError(t, json.Unmarshal(line, &fields))
		require.NotContains(t, fields.Path, "?")
	})
}

func TestLoggingDoesNotAllocate(t *testing.T) {
	entry, line := entryFor("text"), make([]byte, 0, 1024)
	assert.Zero(t, testing.AllocsPerRun(100, func() { entry.append(line) }))
}

func TestAPanicIsCountedAsAFailure(t *testing.T) {
	rt, err := NewRouter(Options{AccessLog: io.Discard})
	require.NoError(t, err)
	s := &Site{hosts: []string{"*"}, counters: new(counters), handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("a bug") })}
	swapIn(t, rt, s)
	assert.Panics(t, func() { rt.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) })
	stats := s.stats()
	assert.Equal(t, map[origin.Cause]uint64{panicked: 1}, stats.Failures)
	assert.EqualValues(t, 1, stats.Responses["http/1.1"]["5xx"])
	assert.Zero(t, stats.Active)
}
