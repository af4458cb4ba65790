package config

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxFileSize = 4 << 20
	maxProblems = 100
)

// Problem is one fault in a file. Lines and columns count from 1.
type Problem struct {
	Line, Column int
	Message      string
}

// Error lists a file's faults in the order that they stand in it.
type Error struct {
	File     string
	Problems []Problem
}

// Error gives each problem a line of the form that editors can jump to.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = fmt.Sprintf("%s:%d:%d: %s", e.File, p.Line, p.Column, p.Message)
	}
	if len(lines) == maxProblems {
		lines = append(lines, fmt.Sprintf("%s: stopped after %d errors", e.File, maxProblems))
	}
	return strings.Join(lines, "\n")
}

// Load reads a configuration file and checks the files that it names. Faults in it come as an *Error.
func Load(path string) (Config, error) { return newDecoder(new(Compiler)).open(path) }

// LoadToServe is Load for a node that is starting. A bad feature file must not stop that, and bad sites need not if
// it has earlier ones. See Bots.Fault and Config.SitesFault.
func LoadToServe(path string) (Config, error) {
	d := newDecoder(new(Compiler))
	d.isServing = true
	c, fault := d.open(path)
	if fault != nil {
		d = newDecoder(new(Compiler))
		d.nodeOnly = true
		var err error
		if c, err = d.open(path); err != nil {
			return Config{}, fault
		}
	}
	absolute, _ := filepath.Abs(path) // it fails only without a working directory
	c.Path, c.SitesFault = cmp.Or(absolute, path), fault
	return c, nil
}

// LoadSites is Load for a file that is to be applied. It skips the node section, which may be another machine's.
func LoadSites(path string) (Config, error) {
	d := newDecoder(new(Compiler))
	d.sitesOnly = true
	return d.open(path)
}

func (d *decoder) open(path string) (Config, error) {
	data, err := readFile(path)
	if err != nil {
		return Config{}, fmt.Errorf("reading the configuration: %w", err)
	}
	d.readLarge = readUpTo
	return d.file(path, data, readFile)
}

// LoadOrigin returns the configuration of "serve --origin": any host, and the OWASP rules only logging.
func LoadOrigin(rawURL string) (Config, error) {
	if _, err := parseOriginURL(rawURL); err != nil {
		return Config{}, err
	}
	const text = "version: 1\nsites: [{name: default, hosts: ['*'], origins: [{url: %s}], waf: {crs: {mode: log}}}]\n"
	c, err := parse("--origin", fmt.Appendf(nil, text, quote(rawURL)), nil)
	c.Node.Probation = -1 // none: an origin that is not up yet must not bring back the last run's
	return c, err
}

func parse(path string, data []byte, read fileReader) (Config, error) {
	return newDecoder(new(Compiler)).file(path, data, read)
}

func (d *decoder) file(path string, data []byte, read fileReader) (Config, error) {
	d.dir, d.read = filepath.Dir(path), read
	var c Config
	if root := d.document(data); root != nil {
		c = d.config(value{node: root, name: "the file"})
	}
	if len(d.problems) == 0 {
		return c, nil
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column)
	})
	return Config{}, &Error{File: path, Problems: d.problems}
}

type fileReader func(path string) ([]byte, error)

func readFile(path string) ([]byte, error) { return readUpTo(path, maxFileSize) }

func readUpTo(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB: check that it is the right file", path, limit>>20)
	}
	return data, err
}
