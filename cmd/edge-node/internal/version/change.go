package version

import (
	"crypto/sha256"
	"fmt"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/rollout"
)

// Change is what turns one manifest into another.
type Change struct {
	// Base is the manifest that it was worked out from, or zero for none.
	Base config.Hash `json:"base"`
	// Sites has a zero source for each that is removed. Blobs has all that the others need.
	Sites map[string]config.Hash `json:"sites"`
	Blobs config.Blobs           `json:"blobs"`
	Plan  rollout.Plan           `json:"plan"`
	File  FileID                 `json:"file"`
}

// FileID identifies a file's sites and plan, with the files that they name and without.
type FileID struct {
	Whole config.Hash `json:"whole"`
	Text  config.Hash `json:"text"`
}

// Identify returns a file's ID.
func Identify(bundle *config.Bundle) (FileID, error) {
	whole, err := new(Manifest).With(bundle.Sites, Settings{Plan: bundle.Plan})
	if err != nil {
		return FileID{}, err
	}
	text, err := whole.TextHash(bundle.Blobs.Load)
	return FileID{config.Blobs{}.Add(whole.Encode()), text}, err
}

// TextHash changes with the sites' keys and values and with the plan, and not with the files that they name.
func (m *Manifest) TextHash(load config.Loader) (config.Hash, error) {
	sum, firewalls := sha256.New(), map[config.Hash]config.Hash{{}: {}}
	sum.Write((&Manifest{Settings: Settings{Plan: m.Plan}}).Encode())
	for _, entry := range m.Sites {
		source, err := config.LoadSource(entry.Source, load)
		if _, isKnown := firewalls[source.WAF]; err == nil && !isKnown {
			var firewall config.Source
			firewall, err = config.LoadSource(source.WAF, load)
			firewalls[source.WAF] = sha256.Sum256([]byte(firewall.Text))
		}
		if err != nil {
			return config.Hash{}, err
		}
		fmt.Fprintf(sum, "%s\x00%v", source.Text, firewalls[source.WAF])
	}
	return config.Hash(sum.Sum(nil)), nil
}

// ChangeTo returns what turns a manifest into a file's.
func ChangeTo(bundle *config.Bundle, base config.Hash, current *Manifest) (Change, error) {
	c := Change{Base: base, Sites: map[string]config.Hash{}, Blobs: config.Blobs{}, Plan: bundle.Plan}
	var err error
	if c.File, err = Identify(bundle); err != nil {
		return Change{}, err
	}
	for _, entry := range current.Sites {
		if _, stays := bundle.Sites[entry.Name]; !stays {
			c.Sites[entry.Name] = config.Hash{}
		}
	}
	needed := map[config.Hash]bool{}
	for name, source := range bundle.Sites {
		if current.Source(name) == source {
			continue
		}
		c.Sites[name] = source
		if err := config.Reach(source, bundle.Blobs.Load, needed); err != nil {
			return Change{}, err
		}
	}
	for hash := range needed {
		c.Blobs[hash] = bundle.Blobs[hash]
	}
	return c, nil
}
