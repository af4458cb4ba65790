package version

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

func bundle(t *testing.T, sites, list string) *config.Bundle {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "keys.txt"), []byte(list), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "f"), []byte("version: 1\nsites:\n"+sites), 0o600))
	c, err := config.Load(filepath.Join(dir, "f"))
	require.NoError(t, err)
	return c.Bundle
}

func plain(name, origin string) string {
	return fmt.Sprintf("- {name: %s, hosts: [%[1]s.example], origins: [{url: 'http://%s'}]}\n", name, origin)
}

// difference goes the way that an apply does.
func difference(t *testing.T, from, to *config.Bundle) (Change, string) {
	before, err := new(Manifest).With(from.Sites, Settings{})
	require.NoError(t, err)
	change, err := ChangeTo(to, config.Hash{}, before)
	require.NoError(t, err)
	after, err := before.With(change.Sites, Settings{Plan: change.Plan})
	require.NoError(t, err)
	require.Equal(t, change.File.Whole, config.Blobs{}.Add(after.Encode()))
	lines, err := Diff(before, after, func(hash config.Hash) ([]byte, error) {
		if data, ok := change.Blobs[hash]; ok {
			return data, nil
		}
		return from.Blobs.Load(hash)
	})
	require.NoError(t, err)
	return change, strings.Join(lines, "\n")
}

func TestAChangeHasOnlyWhatDiffers(t *testing.T) {
	change, text := difference(t, bundle(t, plain("a", "o")+plain("b", "o")+plain("c", "o"), ""), bundle(t, plain("d", "o")+plain("c", "new")+plain("a", "o"), ""))
	assert.Len(t, change.Sites, 3)
	assert.Len(t, change.Blobs, 2)
	assert.Equal(t, `site b is removed
site c changes
      - c.example
    name: c
    origins:
  -   - url: 'http://o'
  +   - url: 'http://new'
site d is added
  + hosts:
  +   - d.example
  + name: d
  + origins:
  +   - url: 'http://o'`, text)
}

func TestADifferenceShowsThatSecretsChangedAndNotWhatTheyAre(t *testing.T) {
	const sites = `- name: a
  hosts: [a.example]
  origins: [{url: "http://o"}]
  waf:
    secret_names: [motto]
    lists: [{name: inline, items: [SECRET1]}, {name: filed, file: keys.txt}, {name: office, items: [192.0.2.0/24]}]
    rules:
      - {id: a, action: block, expression: 'http.request.headers["x-api-key"][0] ne "SECRET2"'}
      - {id: b, action: block, expression: 'http.request.uri.query contains "motto=SECRET3"'}
      - id: c
        action: block
        expression: |
          http.cookie contains "SECRET4"
          or http.user_agent in $inline
        response: {headers: ["Set-Cookie: s=SECRET5", "Retry-After: 60"]}
      - {id: d, action: block, expression: 'http.request.uri.path eq "/admin" and http.user_agent in $filed'}
`
	next := bundle(t, strings.ReplaceAll(sites, "SECRET", "SECRET0"), "SECRET7")
	_, added := difference(t, bundle(t, plain("b", "o"), ""), next)
	_, changed := difference(t, bundle(t, sites, "SECRET6"), next)
	_, unnamed := difference(t, bundle(t, sites, ""), bundle(t, strings.Replace(sites, "[motto]", "[]", 1), ""))
	assert.NotContains(t, added+changed+unnamed, "SECRET")
	for _, shown := range []string{`"/admin"`, `["x-api-key"]`, "192.0.2.0/24", "Retry-After: 60", "Set-Cookie: [secret"} {
		assert.Contains(t, added, shown)
	}
	assert.Equal(t, 5, strings.Count(changed, "\n  + "), changed)
	assert.Contains(t, changed, "the file keys.txt has other content")
}

func TestADifferenceHidesAWorkersSecrets(t *testing.T) {
	const sites = `- {name: a, hosts: [a.example], origins: [{url: "http://o"}], worker: {script: keys.txt,
    vars: {API_TOKEN: SECRET1, COLOUR: teal}, secrets: {KEY: keys.txt}}}
`
	_, added := difference(t, bundle(t, plain("b", "o"), ""), bundle(t, sites, "SECRET2"))
	assert.NotContains(t, added, "SECRET")
	assert.Contains(t, added, "COLOUR: teal")
	assert.Contains(t, added, "API_TOKEN: [secret 1]")
}

func TestASwitchTouchesTheSitesThatItCovers(t *testing.T) {
	before := &Manifest{Sites: []Entry{{"a", config.Hash{1}}, {"b", config.Hash{2}}}}
	after, err := *before, error(nil)
	after.Switches, err = WithSwitch(nil, site.Switch{Site: "b", Block: site.WAFBlock}, false)
	require.NoError(t, err)
	assert.Equal(t, []Touch{{"b", config.Hash{2}, config.Hash{2}}}, Touched(before, &after))

	everywhere := site.Switch{Block: site.WAFBlock, On: true}
	after.Switches, err = WithSwitch(after.Switches, everywhere, false)
	require.NoError(t, err)
	assert.Equal(t, []site.Switch{everywhere}, after.Switches)
	assert.Len(t, Touched(before, &after), 2)
}

func FuzzDecode(f *testing.F) {
	f.Add((&Manifest{Sites: []Entry{{"a", config.Hash{1}}, {"b", config.Hash{2}}}, Settings: Settings{Switches: []site.Switch{{Block: "waf"}}}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		if err != nil {
			return
		}
		again, err := Decode(m.Encode())
		require.NoError(t, err)
		require.Empty(t, Touched(m, again))
		for _, entry := range m.Sites {
			require.Equal(t, entry.Source, m.Source(entry.Name))
		}
	})
}
