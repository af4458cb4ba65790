package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loadWorker loads a site with this worker section, beside these files and a worker.js.
func loadWorker(t *testing.T, section string, files map[string]string) (Config, error) {
	dir := t.TempDir()
	write := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	write("edge.yaml", "version: 1\nsites:\n- {name: a, hosts: [a.example], origins: [{url: 'http://127.0.0.1:1'}], worker: {script: worker.js,\n"+section+"}}\n")
	write("worker.js", "export default {}")
	for name, content := range files {
		write(name, content)
	}
	return Load(filepath.Join(dir, "edge.yaml"))
}

func TestAVariableMayBeEmptyIfItIsQuoted(t *testing.T) {
	c, err := loadWorker(t, `  vars: {A: ""}`, nil)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": ""}, c.Sites[0].Worker.Variables)
	_, err = loadWorker(t, `  vars: {A: }`, nil)
	assert.ErrorContains(t, err, "A has no value")
}

func TestAWorkerTravelsWhole(t *testing.T) {
	c, err := loadWorker(t, `  vars: {null: "a: 'b'", LINES: "é\ntwo"}, secrets: {KEY: key}, kv: {T: t.json}, limits: {cpu_time: 20ms}`, map[string]string{
		"worker.js": "\ufeffone\r\ntwo", "key": "\ufeffhunter2\r\n", "t.json": "\ufeff{\"b\": {\"n\": 1},\r\n\"a\": \"\\u00e9\", \"ab\": \"\"}",
	})
	require.NoError(t, err)
	read := c.Sites[0].Worker
	assert.Equal(t, "one\ntwo", string(read.Source))
	assert.Equal(t, map[string]string{"null": "a: 'b'", "LINES": "é\ntwo"}, read.Variables)
	assert.Equal(t, map[string]string{"KEY": "hunter2"}, read.Secrets)
	assert.Equal(t, 20*time.Millisecond, read.Limits.CPUTime)
	assert.NotContains(t, c.Bundle.Blobs, Blobs{}.Add([]byte("\ufeffhunter2\r\n")), "no name in the store lets a guess be checked")

	table := read.Tables["T"]
	for key, want := range map[string]string{"a": "é", "ab": "", "b": `{"n": 1}`, "c": ""} {
		value, found, err := table.Get(t.Context(), key)
		require.NoError(t, err)
		assert.Equal(t, key != "c", found, key)
		assert.Equal(t, want, string(value))
	}
	for _, list := range []struct {
		prefix, after string
		limit         int
		want          string
	}{{"", "", 9, "a ab b"}, {"a", "", 9, "a ab"}, {"a", "a", 9, "ab"}, {"b", "a", 9, "b"}, {"", "", 1, "a"}, {"a", "b", 9, ""}} {
		keys, err := table.List(t.Context(), list.prefix, list.after, list.limit)
		require.NoError(t, err)
		assert.Equal(t, list.want, strings.Join(keys, " "), list)
	}

	arrived, err := new(Compiler).Site(c.Bundle.Sites["a"], c.Bundle.Blobs.Load)
	require.NoError(t, err)
	table.Value = nil
	read.Tables["T"] = table
	assert.Equal(t, read, arrived.Worker)
}

func TestFaultsInAWorkerSection(t *testing.T) {
	var many string
	for i := range maxBindings + 1 {
		many += fmt.Sprintf("V%d: x, ", i)
	}
	for _, fault := range []struct{ section, file, content, want string }{
		{"vars: {my-name: x}", "", "", `:4:10: "my-name" cannot be a name in env`},
		{"vars: [A]", "", "", `vars must hold "NAME: value" pairs`},
		{"vars: {A: x}, secrets: {A: worker.js}", "", "", `:4:27: env.A is already set on line 4`},
		{"vars: {" + many + "}", "", "", "may have 128 vars"},
		{"vars: {A: " + strings.Repeat("x", maxVariableBytes+1) + "}", "", "", "the limit is 16 KiB"},
		{"secrets: {A: hunter2}", "", "", "name the file that holds the secret"},
		{"secrets: {A: key}", "key", "\n", "key must hold from 1 byte"},
		{"limits: {cpu_time: 1h}", "", "", `"1h" is too long`},
		{"limits: {}", "worker.js", "\xe9", "worker.js is not UTF-8"},
		{"limits: {}", "worker.js", strings.Repeat(" ", 10<<20+1), "over the limit of 10 MiB"},
		{"kv: {T: t.json}", "t.json", "{\"a\": 1,\n  \"b\" 2}", "t.json:2:7: not valid JSON"},
		{"kv: {T: t.json}", "t.json", "", "t.json:1:1: not valid JSON"},
		{"kv: {T: t.json}", "t.json", "[]", "t.json:1:1: it must hold one JSON object"},
		{"kv: {T: t.json}", "t.json", "{\"a\": 1,\n  \"a\": 2}", `t.json:2:3: the key "a" is already set`},
		{"kv: {T: t.json}", "t.json", `{"": 1}`, "a key must have from 1 to 512 bytes"},
		{"kv: {T: t.json}", "t.json", `{"a": "` + strings.Repeat("x", maxTableValue+1) + `"}`, "the limit is 512 KiB"},
	} {
		files := map[string]string{}
		if fault.file != "" {
			files[fault.file] = fault.content
		}
		_, err := loadWorker(t, "  "+fault.section, files)
		if assert.ErrorContains(t, err, fault.want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestATableCountsEachTimeThatItIsNamed(t *testing.T) {
	var names string
	for i := range maxWorkerBytes/maxTableFile + 1 {
		names += fmt.Sprintf("T%d: t.json, ", i)
	}
	// It is no JSON, which spares the time to parse it.
	_, err := loadWorker(t, "  kv: {"+names+"}", map[string]string{"t.json": strings.Repeat("\xe9", maxTableFile)})
	assert.ErrorContains(t, err, "scripts and tables take over 256 MiB")
}

func FuzzParseTable(f *testing.F) {
	f.Add([]byte(`{"b": [1], "a": "x"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if keys, values, err := ParseTable("t.json", data); err == nil {
			assert.Len(t, values, len(keys))
			assert.IsIncreasing(t, keys)
		}
	})
}
