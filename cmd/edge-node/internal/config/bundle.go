package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/foreshore-go/foreshore/rollout"
)

const sourceFormat = 1

// Hash is the SHA-256 of a blob, and its name.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return fmt.Errorf("%.80q is not a hash", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Blobs holds each source and file once, however many sites share it.
type Blobs map[Hash][]byte

// Add returns the name of data.
func (b Blobs) Add(data []byte) Hash {
	hash := Hash(sha256.Sum256(data))
	b[hash] = data
	return hash
}

// Load is a Loader.
func (b Blobs) Load(hash Hash) ([]byte, error) {
	data, ok := b[hash]
	if !ok {
		return nil, fmt.Errorf("the blob %v is missing", hash)
	}
	return data, nil
}

// Loader returns a blob.
type Loader func(Hash) ([]byte, error)

// Bundle is a file's sites in the form in which they travel, with all that they refer to.
type Bundle struct {
	// Sites names each site's Source, and each zone's: see ZoneOf.
	Sites map[string]Hash
	Blobs Blobs
	// Plan has no stages if the file names none.
	Plan rollout.Plan
	// NodeSection changes when the node section does, and is zero if there is none.
	NodeSection Hash
	// Compiler has the file's rules compiled, for as long as its sites are in use.
	Compiler *Compiler
}

// Source is a site, or its waf section, apart from the file in which it stood. Comments, aliases, the
// order of keys and the style of quoting leave no trace in it.
type Source struct {
	Format int      `json:"format"`
	Name   string   `json:"name,omitempty"`
	Hosts  []string `json:"hosts,omitempty"`
	// Text is YAML. A site's leaves out the waf section, which many sites may share.
	Text string `json:"text"`
	WAF  Hash   `json:"waf,omitzero"`
	// Files are named as the text names them.
	Files     map[string]Hash `json:"files,omitempty"`
	RuleFiles RuleFiles       `json:"rule_files,omitzero"`
	// Features names the feature file, which is among Files unless it was bad.
	Features string `json:"features,omitempty"`
	// Tables names those of Files that are a Worker's key-value tables.
	Tables []string `json:"tables,omitempty"`
	// Secrets has a Worker's, by the name of their file.
	Secrets map[string]string `json:"secrets,omitempty"`
}

// RuleFiles is what a crs section read, and what its patterns matched.
type RuleFiles struct {
	Files   map[string]Hash     `json:"files,omitempty"`
	Matches map[string][]string `json:"matches,omitempty"`
}

func (s Source) encode() []byte {
	s.Format = sourceFormat
	data, _ := json.Marshal(s) // these types cannot fail
	return data
}

// LoadSource reads a source.
func LoadSource(hash Hash, load Loader) (s Source, err error) {
	data, err := load(hash)
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if s.Format > sourceFormat || err == nil && s.Format != sourceFormat {
		err = fmt.Errorf("a site's source has format %d, and this release reads %d", s.Format, sourceFormat)
	}
	return s, err
}

// AllFiles returns the files of both kinds.
func (s Source) AllFiles() map[string]Hash {
	all := maps.Collect(maps.All(s.Files))
	maps.Copy(all, s.RuleFiles.Files)
	return all
}

// Reach adds a source and all the blobs that it needs to a set. It does not load files.
func Reach(hash Hash, load Loader, into map[Hash]bool) error {
	if into[hash] {
		return nil
	}
	source, err := LoadSource(hash, load)
	if err != nil {
		return err
	}
	into[hash] = true
	for _, file := range source.AllFiles() {
		into[file] = true
	}
	if source.WAF == (Hash{}) {
		return nil
	}
	return Reach(source.WAF, load, into)
}
