// Package pattern compiles the firewall's regular expressions with bounds on their memory, and runs
// the scans that rules share.
package pattern

import (
	"errors"

	"github.com/foreshore-go/foreshore/regex"
	"github.com/foreshore-go/foreshore/waf/internal/text"
)

const (
	// The cache of a scan may grow to so much for each pattern, up to regex's default.
	cacheBytes    = 512 << 10
	maxCacheBytes = 16 << 20
)

// Compile compiles one pattern. If it is at fault, the error is a *regex.Error.
func Compile(pattern string, bytes bool) (*regex.Regexp, error) {
	return withMemory(1, func(memory int) (*regex.Regexp, error) {
		return regex.Compile(pattern, regex.Options{Bytes: bytes, ScanBytes: memory})
	})
}

// withMemory gives more to patterns that cannot run at all in the usual amount.
func withMemory[T any](patterns int, compile func(memory int) (*T, error)) (*T, error) {
	for memory := min(patterns*cacheBytes, maxCacheBytes); ; memory *= 4 {
		compiled, err := compile(memory)
		if err == nil || errors.As(err, new(*regex.Error)) || memory > maxCacheBytes {
			return compiled, err
		}
	}
}

// Shared scans a text for the patterns of many rules at once.
type Shared struct{ set *regex.Set }

// NewShared fails if a pattern is at fault, or if they are too many.
func NewShared(patterns []string, bytes bool) (*Shared, error) {
	set, err := withMemory(len(patterns), func(memory int) (*regex.Set, error) {
		return regex.CompileSet(patterns, regex.Options{Bytes: bytes, ScanBytes: memory})
	})
	if err != nil {
		return nil, err
	}
	return &Shared{set}, nil
}

// A shared scan may spend so much, which leaves room to build its automata.
const (
	allowance        = 4_000_000
	allowancePerByte = 100
)

// AppendMatches appends the patterns, among those with a bit set or else all, that match s. If that proves costly
// it gives up, and their rules must run one by one: then the costly rule is charged for its work, and can be
// switched off.
func (sh *Shared) AppendMatches(ids []int, s string, among []uint64, budget *regex.Budget) (extended []int, finished bool) {
	granted := min(*budget, regex.Budget(allowance+allowancePerByte*len(s)))
	left := granted
	ids, err := sh.set.AppendMatchesAmong(ids, text.Bytes(s), among, &left)
	*budget -= granted - left
	return ids, err == nil
}
