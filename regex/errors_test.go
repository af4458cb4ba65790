package regex

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestErrorsGiveIndexPositionAndReason(t *testing.T) {
	thousands := func(n int) string { return strings.Repeat(`(?:x{1000})`, n) }
	for _, tc := range []struct {
		name          string
		before, after string // the fault is between them
		reason        string
		byteMode      bool
	}{
		{"backreference", `(a+)b`, `\1`, "a backreference is not supported", false},
		{"backreference after its lookalike", `\\1(a)\Q\1\E\12`, `\1x`, "a backreference", false},
		{"named backreference", `(?P<q>a)`, `(?P=q)`, "a backreference", false},
		{"Perl's named backreference", `(?P<q>a)`, `\k<q>`, "a backreference", false},
		{"lookahead", `foo`, `(?=bar)`, "a lookahead is not supported", false},
		{"lookahead after its lookalikes", `[(?!]\(?!`, `(?!bar)(?!baz)`, "a lookahead", false},
		{"lookbehind", `a`, `(?<=b)c`, "a lookbehind is not supported", false},
		{"negative lookbehind", `é(?<name>a)`, `(?<!b)c>`, "a lookbehind", false},
		{"offset in byte mode", "é\xff", `(?=a)`, "a lookahead", true},
		{"possessive repeat", `[++]a`, `++`, "invalid nested repetition operator: `++`", false},
		{"count too high", `a`, `{1001}`, "at most 1000", false},
		{"counts multiply", `(?:a{100})`, `{100}`, "at most 1000", false},
		{"nothing to repeat", `a*|`, `*`, "missing argument to repetition operator", false},
		{"unclosed group", `(a)[(]`, `(b(c)[)]\)`, "missing closing )", false},
		{"unopened group", `(a)[])][[:alpha:])]`, `)b`, "unexpected )", false},
		{"unclosed class", `[a]`, `[a`, "missing closing ]", false},
		{"backwards range", `z-a[`, `z-a]`, "invalid character class range", false},
		{"trailing backslash", `a\\`, `\`, "trailing backslash", false},
		{"invalid UTF-8", `ab`, "\xffc", "invalid UTF-8", false},
		{"hex wider than a byte", `\x{ff}[a`, `\x{100}]`, "does not fit in a byte", true},
		{"octal wider than a byte", `\377`, `\400`, "does not fit in a byte", true},
		{"too long", strings.Repeat("a", 128<<10), "a", "too long: 131073 bytes", false},
		{"too large", "(?i:" + thousands(100), "y" + thousands(5) + ")", "more than 100000 instructions", false},
		{"too large for the parser", thousands(100), "y" + thousands(5000), "more than 100000 instructions", false},
		{"too many Unicode classes", strings.Repeat(`\pL`, 2000), `\P{Greek}`, "span more than 4000000 characters", false},
		{"too much to fold", `\pL(?si:` + strings.Repeat(`[\x00\x{100}-\x{10ffff}]`, 31) + `[a`, "é-\U0001e942])", "span more than 4000000", false},
		{"too deep", strings.Repeat("(", 999), strings.Repeat("(", 50) + "a" + strings.Repeat(")", 1049), "nests too deeply", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pattern, opts := tc.before+tc.after, Options{Bytes: tc.byteMode}
			_, singleErr := Compile(pattern, opts)
			_, setErr := CompileSet([]string{"a", "b", pattern, "c"}, opts)
			for index, err := range map[int]error{0: singleErr, 2: setErr} {
				fault, ok := errors.AsType[*Error](err)
				require.True(t, ok, "%v", err)
				assert.Equal(t, index, fault.Index)
				assert.Equal(t, len(tc.before), fault.Offset)
				assert.Contains(t, fault.Reason, tc.reason)
			}
		})
	}
}

func TestASetReportsEveryBadPattern(t *testing.T) {
	_, err := CompileSet([]string{`a(`, `fine`, `(a)\1`}, Options{})
	assert.EqualError(t, err, "regex: pattern 0, offset 1: missing closing )\n"+
		"regex: pattern 2, offset 3: a backreference is not supported: it cannot be matched in linear time")

	_, err = CompileSet(slices.Repeat([]string{"("}, 500), Options{})
	assert.Equal(t, maxErrors, strings.Count(err.Error(), "regex: pattern"))
}

func TestASetHasLimits(t *testing.T) {
	_, err := CompileSet(make([]string, maxPatterns+1), Options{})
	assert.EqualError(t, err, "regex: pattern 100000, offset 0: set is too large: the limit is 100000 patterns")

	_, err = CompileSet(slices.Repeat([]string{strings.Repeat(`\b{1000}`, 90)}, 20), Options{})
	assert.EqualError(t, err, "regex: pattern 11, offset 0: set is too large: it needs more than 1000000 instructions")

	// These fail to parse at once, but what they would cost is counted first.
	_, err = CompileSet(slices.Repeat([]string{"*" + strings.Repeat(`\pL`, 2000)}, 60), Options{})
	assert.ErrorContains(t, err, "regex: pattern 50, offset 0: set is too large: its Unicode and case-insensitive classes span more than 200000000 characters")
}

func TestWideRangesAreFreeUnlessFolded(t *testing.T) {
	mustCompile(t, `[(?i)](?-i)(?P<i>a)`+strings.Repeat(`[\x{100}-\x{10ffff}]`, 100), Options{})
	mustCompile(t, `(?i)`+strings.Repeat(`[\x{0}-\x{10ffff}]a-\x{1e000}`, 100), Options{})
}

func TestBadOptionsAreRefused(t *testing.T) {
	for message, opts := range map[string]Options{
		"must not be negative":            {ScanBytes: -1},
		"and MemoryBytes (-1) must not":   {MemoryBytes: -1},
		"MemoryBytes (5000) is less than": {ScanBytes: 6000, MemoryBytes: 5000},
		"bytes, and ScanBytes allows 100": {ScanBytes: 100},
		"bytes, and ScanBytes allows 200": {MemoryBytes: 200},
	} {
		_, err := Compile("a", opts)
		assert.ErrorContains(t, err, message)
		_, err = CompileSet([]string{"a"}, opts)
		assert.ErrorContains(t, err, message)
	}
}
