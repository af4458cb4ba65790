package workers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxScriptBytes is the most bytes that a script's source may have.
const MaxScriptBytes = 10 << 20

const (
	maxBindings = 1024
	maxEnvSize  = 1 << 20
	maxNameSize = 1024
)

// Script describes a Worker. Only Source is required.
type Script struct {
	// Name says whose script this is, in logs. Keep it across versions: a name that once hung or
	// crashed a sandbox stays apart for the Runtime's life. The default is File.
	Name string
	// File is the name in stack traces. Nothing is read from it. The default is "worker.js".
	File string
	// Source is an ES module in UTF-8, whose default export has a fetch method.
	Source []byte

	// Variables and Secrets are strings in env, up to 1 MiB together. Where a secret of four bytes
	// or more appears in a log line or a ScriptError, it is replaced.
	Variables, Secrets map[string]string
	// KV are the key-value bindings in env. With the variables and secrets there may be 1,024 names.
	KV map[string]KV

	Limits Limits

	// Route says where a fetch goes, given its host in lower case and without the port. With own
	// true it goes to the next handler, as the visitor's, whatever the handler. With a handler it goes there, as a
	// request from outside: it has none of the visitor's context, and comes from an address in
	// 240.0.0.0/4 that stands for this Name. With neither it goes to the network, as does any URL
	// whose port is neither the default nor the visitor's.
	//
	// Without Route, the host of the visitor's request is the script's own. Visitors choose that
	// header, so check it in front of the Worker, or set Route.
	Route func(host string) (handler http.Handler, own bool)
	// ErrorPage answers a request that the script did not. The message names the kind of failure,
	// and holds nothing from the script. The default sends it as plain text.
	ErrorPage func(w http.ResponseWriter, r *http.Request, status int, message string)
}

// KV is what a script reads through a key-value binding. It must be safe for concurrent use.
type KV interface {
	// Get returns a key's value, of up to 8 MiB, and whether the key exists.
	Get(ctx context.Context, key string) (value []byte, found bool, err error)
	// List returns in ascending order up to limit keys that start with prefix and sort after after.
	List(ctx context.Context, prefix, after string, limit int) ([]string, error)
}

// Limits bound what a Worker uses. A zero field means its default.
type Limits struct {
	// MemoryBytes is the size of the Worker's heap in bytes, for all its requests together: from 1 MiB
	// to 2 GiB, and 128 MiB by default.
	MemoryBytes int64
	// CPUTime is how long the script may compute for one request: from a millisecond to five
	// minutes, and one second by default. Its top level gets as long, and at least a second.
	CPUTime time.Duration
	// WallTime is how long the script may take to respond, then to write each piece of a body, and
	// then to finish what it gave to waitUntil. It is up to a day, and 30 seconds by default. A body
	// that it passes on unread may take any time.
	WallTime time.Duration
	// Subrequests is how many fetches one request may make, redirects included: up to 1,000, and 50
	// by default.
	Subrequests int
	// StackDepth is how deep calls may nest, where a call through a builtin counts several times:
	// from 100 to 20,000, and 5,000 by default.
	StackDepth int
}

func (l Limits) withDefaults() (Limits, error) {
	l.MemoryBytes = cmp.Or(l.MemoryBytes, 128<<20)
	l.CPUTime = cmp.Or(l.CPUTime, time.Second)
	l.WallTime = cmp.Or(l.WallTime, 30*time.Second)
	l.Subrequests = cmp.Or(l.Subrequests, 50)
	l.StackDepth = cmp.Or(l.StackDepth, 5000)
	return l, errors.Join(
		within("MemoryBytes", l.MemoryBytes, 1<<20, 2<<30),
		within("CPUTime", l.CPUTime, time.Millisecond, 5*time.Minute),
		within("WallTime", l.WallTime, time.Millisecond, 24*time.Hour),
		within("Subrequests", l.Subrequests, 1, 1000),
		within("StackDepth", l.StackDepth, 100, 20000),
	)
}

func within[T ~int | ~int64](name string, value, low, high T) error {
	if value < low || value > high {
		return fmt.Errorf("the limit %s is %v, and must be from %v to %v", name, value, low, high)
	}
	return nil
}

// withDefaults checks the script, and returns a copy that shares nothing with it.
func (s Script) withDefaults() (Script, error) {
	s.File = cmp.Or(s.File, "worker.js")
	s.Name = cmp.Or(s.Name, s.File)
	if len(s.File) > maxNameSize || len(s.Name) > maxNameSize {
		return s, fmt.Errorf("a script's Name and File may have %d bytes each", maxNameSize)
	}
	if len(s.Source) > MaxScriptBytes {
		return s, fmt.Errorf("%s has %d bytes, and the limit is %d", s.File, len(s.Source), MaxScriptBytes)
	}
	s.Source = bytes.Clone(bytes.TrimPrefix(s.Source, []byte("\ufeff")))
	s.Variables, s.Secrets, s.KV = maps.Clone(s.Variables), maps.Clone(s.Secrets), maps.Clone(s.KV)
	if s.ErrorPage == nil {
		s.ErrorPage = plainErrorPage
	}
	var err error
	s.Limits, err = s.Limits.withDefaults()
	return s, cmp.Or(err, s.checkEnv(), s.checkEncoding())
}

func (s Script) checkEnv() error {
	names, size := slices.Collect(maps.Keys(s.KV)), 0
	for name, store := range s.KV {
		if store == nil {
			return fmt.Errorf("the KV binding %q is nil", name)
		}
	}
	for _, values := range []map[string]string{s.Variables, s.Secrets} {
		for name, value := range values {
			if !utf8.ValidString(value) {
				return fmt.Errorf("the value of %q in env is not UTF-8", name)
			}
			names, size = append(names, name), size+len(value)
		}
	}
	slices.Sort(names)
	for i, name := range names {
		if name == "" || !utf8.ValidString(name) {
			return fmt.Errorf("the name %q in env is empty or not UTF-8", name)
		}
		if i > 0 && name == names[i-1] {
			return fmt.Errorf("the name %q is in env twice", name)
		}
		size += len(name)
	}
	if len(names) > maxBindings || size > maxEnvSize {
		return fmt.Errorf("env has %d names and %d bytes, and the limits are %d and %d", len(names), size, maxBindings, maxEnvSize)
	}
	return nil
}

func (s Script) checkEncoding() error {
	if utf8.Valid(s.Source) {
		return nil
	}
	problem := &ScriptError{File: s.File, Line: 1, Column: 1, Message: "the script is not UTF-8: save it in that encoding"}
	for rest := s.Source; ; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			return problem
		}
		if problem.Column++; r == '\n' {
			problem.Line, problem.Column = problem.Line+1, 1
		}
		rest = rest[size:]
	}
}

// redactor returns what takes the script's secrets out of a text, as they are and as JSON has them.
func (s Script) redactor() *strings.Replacer {
	var secrets []string
	inJSON := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
	for _, secret := range s.Secrets {
		secrets = append(secrets, secret, inJSON.Replace(secret))
	}
	// Longest first, or a secret that starts with another would keep its end.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= 4 {
			pairs = append(pairs, secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}
