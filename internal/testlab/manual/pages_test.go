package manual

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checked are the languages that have a test, here, beside the node's commands or in package workers.
var checked = []string{"go", "json", "yaml", "zone", "seclang", "expression", "sh", "console", "js"}

func TestAPageIsReadAsItIsShown(t *testing.T) {
	page := parse("p.md", []byte(strings.ReplaceAll(`# 'sites[].on_panic', again
## Two
## Two

See [the 'x'
page](x.md#y "z").

<!-- not run: it needs root -->
'''sh
[not](a-link.md)
'''

    indented

| 'a.…' | b |
|---|---|
| 'c', 'd' | 'e' |
`, "'", "`")))
	at := func(line int) Place { return Place{"p.md", line} }
	assert.Equal(t, []string{"siteson_panic-again", "two", "two-1"}, page.Anchors)
	assert.Equal(t, []Link{{at(5), "the x page", "x.md#y", "z"}}, page.Links)
	assert.Equal(t, []Block{
		{Place: at(10), Language: "sh", Text: "[not](a-link.md)\n", NotRun: "it needs root"},
		{Place: at(13), Text: "indented\n"},
	}, page.Blocks)
	assert.Equal(t, []Table{{"Two", []Span{{at(15), "a.…"}}, []Span{{at(17), "c"}, {at(17), "d"}}}}, page.Tables)
}

func TestEveryBlockIsCheckedOrSaysWhyNot(t *testing.T) {
	for _, page := range Read(t).Pages {
		for _, block := range page.Blocks {
			if !slices.Contains(checked, block.Language) && block.NotChecked == "" {
				t.Errorf("%s: give the block one of the languages %q, or put <!-- not checked: REASON --> above it", block.Place, checked)
			}
		}
	}
}

func TestJSONIsValid(t *testing.T) {
	for _, page := range Read(t).Pages {
		for _, block := range page.Code("json") {
			assert.NoError(t, json.Unmarshal([]byte(block.Text), new(json.RawMessage)), block.Place.String())
		}
	}
}

func TestLinksResolve(t *testing.T) {
	m := Read(t)
	for _, page := range m.Pages {
		for _, link := range page.Links {
			if strings.HasPrefix(link.Target, "https://") {
				continue // tests stay off the network
			}
			file, anchor := resolve(link)
			if _, err := os.Stat(filepath.Join(m.Root, file)); err != nil {
				t.Errorf("%s: there is no %s", link.Place, file)
			} else if to := m.Page(file); anchor != "" && (to == nil || !slices.Contains(to.Anchors, anchor)) {
				t.Errorf("%s: %s has no heading #%s", link.Place, file, anchor)
			}
		}
	}
}

// resolve returns a link's file, relative to the root.
func resolve(link Link) (file, anchor string) {
	file, anchor, _ = strings.Cut(link.Target, "#")
	if file == "" {
		return link.Place.Path, anchor
	}
	return path.Join(path.Dir(link.Place.Path), file), anchor
}

func TestTheReadmeLeadsToEveryPage(t *testing.T) {
	m := Read(t)
	linked := map[string]bool{"README.md": true}
	for _, link := range m.Page("README.md").Links {
		file, _ := resolve(link)
		linked[file] = true
	}
	require.Greater(t, len(m.Pages), 1)
	for _, page := range m.Pages {
		if !linked[page.Path] {
			t.Errorf("README.md has no link to %s", page.Path)
		}
	}
}

func TestPathsInTheTextExist(t *testing.T) {
	m, inRepository := Read(t), regexp.MustCompile(`^(\.ci|bench|cmd|docs|examples|internal|\w+/(internal|src))/[a-z0-9_./-]+$`)
	for _, page := range m.Pages {
		for _, span := range page.Spans {
			if inRepository.MatchString(span.Text) {
				_, err := os.Stat(filepath.Join(m.Root, strings.TrimSuffix(span.Text, "/...")))
				assert.NoError(t, err, span.Place.String())
			}
		}
	}
}
