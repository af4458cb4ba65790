package version

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

// A difference shows so many sites in full, and so many lines of each.
const (
	maxShownSites = 50
	maxShownLines = 200
)

// Diff describes a change for an operator. It shows no file's content but a zone's records, and masks what looks like a secret.
func Diff(before, after *Manifest, load config.Loader) (lines []string, err error) {
	touched := slices.DeleteFunc(Touched(before, after), func(t Touch) bool { return t.Before == t.After })
	secrets := masks{}
	for _, t := range touched[:min(len(touched), maxShownSites)] {
		old, oldFiles, err := describe(t.Before, load)
		if err != nil {
			return nil, err
		}
		next, nextFiles, err := describe(t.After, load)
		if err != nil {
			return nil, err
		}
		switch {
		case old == "":
			lines = append(lines, config.Title(t.Name)+" is added")
		case next == "":
			lines = append(lines, config.Title(t.Name)+" is removed")
			continue
		default:
			lines = append(lines, config.Title(t.Name)+" changes")
		}
		lines = append(lines, diffLines(secrets.hide(old, old+next), secrets.hide(next, old+next))...)
		for _, name := range slices.Sorted(maps.Keys(nextFiles)) {
			if was, existed := oldFiles[name]; !existed {
				lines = append(lines, fmt.Sprintf("  the file %s is new", name))
			} else if was != nextFiles[name] {
				lines = append(lines, fmt.Sprintf("  the file %s has other content", name))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(oldFiles)) {
			if _, stays := nextFiles[name]; !stays {
				lines = append(lines, fmt.Sprintf("  the file %s is no longer used", name))
			}
		}
		lines = append(lines, diffRecords(t, load)...)
	}
	if more := len(touched) - maxShownSites; more > 0 {
		removed := len(slices.DeleteFunc(touched[maxShownSites:], func(t Touch) bool { return t.After != config.Hash{} }))
		lines = append(lines, fmt.Sprintf("and %d more sites, of which %d are removed", more, removed))
	}
	if !SamePlan(before, after) {
		lines = append(lines, "the rollout section changes")
	}
	return lines, nil
}

// SamePlan reports whether two manifests have the same rollout section.
func SamePlan(a, b *Manifest) bool {
	first, _ := json.Marshal(a.Plan) // this type cannot fail
	second, _ := json.Marshal(b.Plan)
	return bytes.Equal(first, second)
}

func describe(hash config.Hash, load config.Loader) (text string, files map[string]config.Hash, err error) {
	if hash == (config.Hash{}) {
		return "", nil, nil
	}
	source, err := config.LoadSource(hash, load)
	if err != nil {
		return "", nil, err
	}
	text, files = source.Text, source.AllFiles()
	for name, secret := range source.Secrets {
		files[name] = config.Blobs{}.Add([]byte(secret))
	}
	if source.WAF != (config.Hash{}) {
		firewall, err := config.LoadSource(source.WAF, load)
		if err != nil {
			return "", nil, err
		}
		text += "waf:\n  " + strings.ReplaceAll(strings.TrimSuffix(firewall.Text, "\n"), "\n", "\n  ") + "\n"
		maps.Copy(files, firewall.AllFiles())
	}
	return text, files, nil
}

func diffLines(old, next string) (lines []string) {
	const headerLines = 3
	all := strings.Split(strings.TrimSuffix(string(diff.Diff("old", []byte(old), "new", []byte(next))), "\n"), "\n")
	for i, line := range all[min(len(all), headerLines+1):] {
		if i == maxShownLines {
			return append(lines, "  (the rest is left out)")
		}
		if strings.HasPrefix(line, "@@") {
			line = " ..."
		}
		lines = append(lines, "  "+line[:1]+" "+line[1:])
	}
	return lines
}
