package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"

	"github.com/foreshore-go/foreshore/workers"
)

const (
	maxBindings      = 128
	maxVariableBytes = 16 << 10
	// maxWorkerBytes counts a script or a table once for each use, since each site has a copy of its own.
	maxWorkerBytes = 256 << 20
)

// Sandbox holds the settings of the processes that run Workers. A zero field is the block's default.
type Sandbox struct {
	Processes          int
	MemoryBudget       int64
	AllowedNetworks    []netip.Prefix
	RequireConfinement bool
}

// Worker is a site's script, and what it is given.
type Worker struct {
	// File is the script's name as the configuration writes it.
	File               string
	Source             []byte
	Variables, Secrets map[string]string
	Tables             map[string]Table
	Limits             workers.Limits
}

func (d *decoder) sandbox(v value, s *Sandbox) {
	d.mapping(v, fields{
		"processes":           scalar(d, &s.Processes, countUpTo(64)),
		"memory_budget":       scalar(d, &s.MemoryBudget, sizeBetween("16MiB", "1TiB")),
		"allowed_networks":    d.networks(&s.AllowedNetworks),
		"require_confinement": scalar(d, &s.RequireConfinement, parseBool),
	})
}

func (d *decoder) worker(v value) *Worker {
	w, names := new(Worker), claims{}
	d.mapping(v, fields{
		"script": scalar(d, &w.File, func(name string) (_ string, err error) {
			w.Source, err = d.script(name)
			return name, err
		}),
		"vars":    bindings(d, names, &w.Variables, parseVariable, true),
		"secrets": bindings(d, names, &w.Secrets, d.workerSecret, false),
		"kv":      bindings(d, names, &w.Tables, d.table, false),
		"limits": d.section(fields{
			"memory":      scalar(d, &w.Limits.MemoryBytes, sizeBetween("4MiB", "1GiB")),
			"cpu_time":    scalar(d, &w.Limits.CPUTime, durationUpTo("30s")),
			"wall_time":   scalar(d, &w.Limits.WallTime, durationUpTo("15m")),
			"subrequests": scalar(d, &w.Limits.Subrequests, countUpTo(1000)),
			"stack_depth": scalar(d, &w.Limits.StackDepth, countBetween(100, 10_000)),
		}),
	}, "script")
	return w
}

var isBindingName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`).MatchString

// bindings reads a mapping whose keys are names in a script's env.
func bindings[T any](d *decoder, taken claims, into *map[string]T, parse func(string) (T, error), mayBeEmpty bool) func(value) {
	return func(v value) {
		entries, isMapping := d.lookThrough(v.node).(*ast.MappingNode)
		if !isMapping {
			if node := d.resolve(v); node != nil && node.Type() != ast.NullType {
				d.fail(v, "%s must hold \"NAME: value\" pairs", v.name)
			}
			return
		}
		*into = map[string]T{}
		for _, entry := range entries.Values {
			key, name := value{node: entry.Key}, entry.Key.GetToken().Value
			switch {
			case !isBindingName(name):
				d.fail(key, "%q cannot be a name in env: use up to 64 letters, digits and underscores, and no digit first", name)
			case taken[name] != 0:
				d.fail(key, "env.%s is already set on line %d: remove or rename one", name, taken[name])
			case len(taken) == maxBindings:
				d.fail(key, "a Worker may have %d vars, secrets and kv tables together: remove the rest", maxBindings)
				return
			default:
				var item T
				taken[name], _ = key.place()
				if text, quoted := d.lookThrough(entry.Value).(*ast.StringNode); !mayBeEmpty || !quoted || text.Value != "" {
					scalar(d, &item, parse)(value{node: entry.Value, name: name})
				}
				(*into)[name] = item
			}
		}
	}
}

func parseVariable(text string) (string, error) {
	if len(text) > maxVariableBytes {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d KiB: put it in a kv table", len(text), maxVariableBytes>>10)
	}
	return text, nil
}

func (d *decoder) workerFile(name string, limit int) ([]byte, error) {
	data, err := d.largeSiteFile(name, limit)
	if d.workerBytes += int64(len(data)); err == nil && d.workerBytes > maxWorkerBytes {
		return nil, fmt.Errorf("the Workers' scripts and tables take over %d MiB, with each counted once for each site that names it", maxWorkerBytes>>20)
	}
	return data, err
}

func (d *decoder) script(name string) ([]byte, error) {
	data, err := d.workerFile(name, workers.MaxScriptBytes)
	if err != nil {
		return nil, err
	}
	text := PlainText(data)
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	return []byte(text), nil
}

// workerSecret keeps the secret inside the source. As a blob of its own it would be named by its hash,
// from which a short one can be guessed.
func (d *decoder) workerSecret(file string) (string, error) {
	if d.load != nil {
		if secret, ok := d.source.Secrets[file]; ok {
			return secret, nil
		}
		return "", fs.ErrNotExist
	}
	data, err := d.readRelative(file)
	if cause, ok := errors.AsType[*fs.PathError](err); ok { // not quoted: it may be the secret itself
		return "", fmt.Errorf("%w: name the file that holds the secret, relative to the configuration file", cause.Err)
	} else if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(PlainText(data))
	if secret == "" || len(secret) > maxVariableBytes || !utf8.ValidString(secret) {
		return "", fmt.Errorf("%s must hold from 1 byte to %d KiB of UTF-8 text", file, maxVariableBytes>>10)
	}
	if d.source.Secrets == nil {
		d.source.Secrets = map[string]string{}
	}
	d.source.Secrets[file] = secret
	return secret, nil
}
