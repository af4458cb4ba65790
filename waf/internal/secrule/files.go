package secrule

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/foreshore-go/foreshore/waf/internal/secparse"
)

const (
	maxBytes = 32 << 20 // of all files together
	maxFiles = 10_000
	maxDepth = 16
)

// Source is a text, or if FS is set, the files there that Name matches.
type Source struct {
	FS   fs.FS
	Name string
	Text string
}

// Disk is the operating system's files, by absolute or relative path.
type Disk struct{}

// Open opens a file.
func (Disk) Open(name string) (fs.File, error) { return os.Open(name) }

// Stat describes a file without opening it, which might block.
func (Disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// Glob returns the names that match a pattern.
func (Disk) Glob(pattern string) ([]string, error) { return filepath.Glob(pattern) }

// files counts what has been read.
type files struct{ bytes, count, depth int }

func (l *loader) read(source Source) {
	l.fsys, l.file, l.directive, l.rule = source.FS, source.Name, nil, nil
	if source.FS != nil {
		l.include(secparse.Word{}, source.Name, false)
	} else if err := l.admit(source.Text); err != nil {
		l.fail(secparse.Word{}, "%v", err)
	} else {
		l.parse(withNewlines(source.Text))
	}
}

// include reads the files that a pattern matches, in the order of their names.
func (l *loader) include(at secparse.Word, pattern string, optional bool) {
	names := []string{pattern}
	if l.fsys != nil && strings.ContainsAny(pattern, "*?[") {
		var err error
		if names, err = fs.Glob(l.fsys, pattern); err != nil {
			l.fail(at, "%v", err)
		} else if len(names) == 0 && !optional {
			l.fail(at, "no file matches %.200q", pattern)
		}
	}
	if l.depth == maxDepth {
		l.fail(at, "Include is nested more than %d deep: does a file include itself?", maxDepth)
		return
	}
	file, directive := l.file, l.directive
	for _, name := range names {
		content, err := l.readFile(name)
		if err == nil {
			l.file, l.depth = name, l.depth+1
			l.parse(content)
			l.file, l.depth, l.directive, l.rule = file, l.depth-1, directive, nil
		} else if !optional || !errors.Is(err, fs.ErrNotExist) {
			l.fail(at, "%v", err)
		}
	}
}

// resolve finds a name that the file in hand mentions.
func (l *loader) resolve(name string) string {
	if _, onDisk := l.fsys.(Disk); onDisk {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(filepath.Dir(l.file), name)
	}
	if path.IsAbs(name) {
		return path.Clean(name[1:])
	}
	return path.Join(path.Dir(l.file), name)
}

func (l *loader) readFile(name string) (string, error) {
	if l.fsys == nil {
		return "", errors.New("rules given as text cannot read files")
	}
	if info, err := fs.Stat(l.fsys, name); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file: for those in a directory, add /*.conf", name)
	}
	file, err := l.fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var content strings.Builder
	if _, err := io.Copy(&content, io.LimitReader(file, int64(maxBytes-l.bytes+1))); err != nil {
		return "", err
	}
	return withNewlines(content.String()), l.admit(content.String())
}

// withNewlines keeps a file whose lines end in carriage returns from reading as one long comment,
// and drops the byte-order marks that joining files leaves.
func withNewlines(content string) string {
	return strings.ReplaceAll(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n\ufeff", "\n")
}

func (l *loader) admit(content string) error {
	if l.bytes, l.count = l.bytes+len(content), l.count+1; l.bytes > maxBytes || l.count > maxFiles {
		return fmt.Errorf("a ruleset may read %d files of %d MiB in all", maxFiles, maxBytes>>20)
	}
	if strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff") || len(content) > 3 && content[1] == 0 && content[3] == 0 {
		return errors.New("the file is UTF-16: save it as UTF-8")
	}
	return nil
}

// readList returns the lines of a data file that are neither blank nor comments.
func (l *loader) readList(name string) ([]string, error) {
	content, err := l.readFile(l.resolve(name))
	var entries []string
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			entries = append(entries, line)
		}
	}
	return entries, err
}
