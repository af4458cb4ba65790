package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// maxBundleSize bounds the sources and files of all sites together.
const maxBundleSize = 96 << 20

// siteFile reads a file that travels with the source in hand, or takes it from that source.
func (d *decoder) siteFile(text string) ([]byte, error) {
	if d.load != nil {
		return d.loadNamed(d.source.Files, text)
	}
	hash, known := d.byName[text]
	if !known {
		data, err := d.readRelative(text)
		if err != nil {
			return nil, err
		}
		if hash, err = d.keep(data); err != nil {
			return nil, err
		}
		d.byName[text] = hash
	}
	if d.source.Files == nil {
		d.source.Files = map[string]Hash{}
	}
	d.source.Files[text] = hash
	return d.blobs[hash], nil
}

// largeSiteFile is siteFile with a limit of its own.
func (d *decoder) largeSiteFile(text string, limit int) ([]byte, error) {
	if usual := d.read; d.readLarge != nil {
		d.read = func(path string) ([]byte, error) { return d.readLarge(path, limit) }
		defer func() { d.read = usual }()
	}
	return d.siteFile(text)
}

func (d *decoder) loadNamed(files map[string]Hash, name string) ([]byte, error) {
	hash, ok := files[name]
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return d.load(hash)
}

// keep adds a blob to the bundle.
func (d *decoder) keep(data []byte) (Hash, error) {
	if d.blobBytes > maxBundleSize {
		return Hash{}, fmt.Errorf("the sites and their files take over %d MiB together", maxBundleSize>>20)
	}
	count := len(d.blobs)
	hash := d.blobs.Add(data)
	if len(d.blobs) > count {
		d.blobBytes += len(data)
	}
	return hash, nil
}

// ruleFS is where a crs section finds its files: on the disk, noting each, or in a source.
type ruleFS struct {
	d     *decoder
	files *RuleFiles
}

// onDisk undoes the loader's habit of dropping the first slash of an absolute Include.
func (r ruleFS) onDisk(name string) []string {
	if filepath.IsAbs(name) {
		return []string{name}
	}
	return []string{filepath.Join(r.d.dir, name), string(filepath.Separator) + filepath.FromSlash(name)}
}

func (r ruleFS) Glob(pattern string) ([]string, error) {
	if r.d.load != nil {
		return r.files.Matches[pattern], nil
	}
	for i, candidate := range r.onDisk(pattern) {
		paths, err := filepath.Glob(candidate)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if i == 0 && !filepath.IsAbs(pattern) {
				path, _ = filepath.Rel(r.d.dir, path) // it was joined to that
			}
			r.files.Matches[pattern] = append(r.files.Matches[pattern], filepath.ToSlash(path))
		}
		if len(paths) > 0 {
			break
		}
	}
	return r.files.Matches[pattern], nil
}

func (r ruleFS) Open(name string) (fs.File, error) {
	if r.d.load != nil {
		data, err := r.d.loadNamed(r.files.Files, name)
		return ruleFile{bytes.NewReader(data), name}, err
	}
	if hash, known := r.files.Files[name]; known {
		return ruleFile{bytes.NewReader(r.d.blobs[hash]), name}, nil
	}
	const maxRuleFile = 32 << 20
	var firstErr error
	for _, path := range r.onDisk(name) {
		info, err := os.Stat(path) // since opening a pipe would block
		if errors.Is(err, fs.ErrNotExist) {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a file: for those in a directory, add /*.conf", name)
		}
		var data []byte
		if err == nil {
			data, err = readUpTo(path, maxRuleFile)
		}
		if err == nil {
			r.files.Files[name], err = r.d.keep(data)
		}
		return ruleFile{bytes.NewReader(data), name}, err
	}
	return nil, firstErr
}

// ruleFile is its own description.
type ruleFile struct {
	*bytes.Reader
	name string
}

func (f ruleFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f ruleFile) Close() error               { return nil }
func (f ruleFile) Name() string               { return f.name }
func (f ruleFile) Mode() fs.FileMode          { return 0o400 }
func (f ruleFile) ModTime() time.Time         { return time.Time{} }
func (f ruleFile) IsDir() bool                { return false }
func (f ruleFile) Sys() any                   { return nil }
