package version

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

var (
	secretWord = regexp.MustCompile(`(?i)auth|cookie|token|secret|passw|pwd|key|session|signature|credential|bearer`)
	// A string in square brackets names a field, and is not hidden.
	literal = regexp.MustCompile(`\["[^"]*"\]|r#+".*"#+|"(?:[^"\\]|\\.)*"`)
)

// masks numbers the secrets of one difference, so that a secret that changes still shows as a change.
type masks map[string]int

func (m masks) of(secret string) string {
	if m[secret] == 0 {
		m[secret] = len(m) + 1
	}
	return fmt.Sprintf("[secret %d]", m[secret])
}

// hide masks, in a source's text: the strings in an expression that mentions a credential, the values of
// such response headers and vars, and every item of a list but an address. The secret_names in context count too.
func (m masks) hide(text, context string) string {
	lines, list := strings.Split(text, "\n"), ""
	var named []string
	for line := range strings.Lines(context) {
		if item, isItem := strings.CutPrefix(strings.TrimSpace(line), "- "); !isItem {
			list = strings.TrimSpace(line)
		} else if list == "secret_names:" {
			named = append(named, strings.ToLower(strings.Trim(item, `'"*`)))
		}
	}
	isSecret := func(text string) bool {
		for _, name := range named {
			if strings.Contains(strings.ToLower(text), name) {
				return true
			}
		}
		return secretWord.MatchString(text)
	}
	for i, line := range lines {
		content := strings.TrimLeft(line, " ")
		item, isItem := strings.CutPrefix(content, "- ")
		indent := line[:len(line)-len(item)]
		switch key, value, _ := strings.Cut(item, ": "); {
		case list == "vars:" && len(indent) > len("  "):
			if isSecret(key) {
				lines[i] = indent + key + ": " + m.of(value)
			}
		case strings.HasSuffix(item, ":"):
			list = item
		case key == "expression" && isSecret(value):
			lines[i] = indent + key + ": " + m.hideStrings(value)
		case isItem && list == "items:" && !isAddress(strings.Trim(item, "'")):
			lines[i] = indent + m.of(item)
		case isItem && list == "headers:" && isSecret(key) && strings.Contains(item, ":"):
			name, value, _ := strings.Cut(item, ":")
			lines[i] = indent + name + ": " + m.of(value) + item[:1]
		case !isItem:
			list = ""
		}
	}
	return strings.Join(lines, "\n")
}

func (m masks) hideStrings(value string) string {
	if strings.HasPrefix(value, `"`) { // it has escapes, among which the strings are hard to find
		return m.of(value)
	}
	return literal.ReplaceAllStringFunc(value, func(text string) string {
		if text[0] == '[' {
			return text
		}
		return m.of(text)
	})
}

func isAddress(text string) bool {
	address, _, _ := strings.Cut(text, "/")
	_, err := netip.ParseAddr(address)
	return err == nil
}
