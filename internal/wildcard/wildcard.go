// Package wildcard matches text against patterns in which * stands for any run of bytes.
package wildcard

import "strings"

// Match reports whether the pattern covers all of text. It never backtracks.
func Match(pattern, text string) bool {
	first, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, first)
	if !starred {
		return ok && text == ""
	}
	for ok {
		var part string
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// MatchAny reports whether any of the patterns does.
func MatchAny(patterns []string, text string) bool {
	for _, pattern := range patterns {
		if Match(pattern, text) {
			return true
		}
	}
	return false
}
