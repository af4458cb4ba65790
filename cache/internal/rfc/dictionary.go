package rfc

import (
	"regexp"
	"strings"
	"sync"
)

// member matches one member of a structured dictionary (RFC 9651, section 3.2), and captures its
// key and its value.
var member = sync.OnceValue(func() *regexp.Regexp {
	const (
		key  = `[a-z*][a-z0-9_.*-]*`
		bare = `(?:-?\d{1,12}\.\d{1,3}|@?-?\d{1,15}|%?"(?:[ !#-\[\]-~]|\\["\\])*"|` +
			"[A-Za-z*][\\w!#$%&'*+.^`|~:/-]*" + `|:[A-Za-z0-9+/=]*:|\?[01])`
		parameters = `(?:; *` + key + `(?:=` + bare + `)?)*`
		item       = bare + parameters
		innerList  = `\( *(?:` + item + `(?: +` + item + `)* *)?\)`
	)
	return regexp.MustCompile(`^(` + key + `)(?:=(` + bare + `|` + innerList + `))?` + parameters + `$`)
})

// parseDictionary returns each key's last value as it was written, without parameters.
func parseDictionary(field string) (members map[string]string, ok bool) {
	if field = trim(field); field == "" {
		return nil, true
	}
	members = map[string]string{}
	for more := true; more; {
		end := itemEnd(field)
		match := member().FindStringSubmatch(trim(field[:end]))
		if match == nil {
			return nil, false
		}
		members[match[1]] = match[2]
		field, more = strings.CutPrefix(field[end:], ",")
	}
	return members, true
}
