package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/bench/internal/traffic"
)

// The deliberate differences that the generated requests meet. docs/waf-seclang.md has them all.
const (
	unstable = "Coraza's answer varies from run to run, as it takes arguments in a random order and may test one value " +
		"of a repeated name in place of another; one of its answers is ours"
	emptyContainer = "the name of an empty JSON array or object is inspected here, and not in Coraza"
	lostBytes      = "Coraza's lowercase replaces the bytes that are not UTF-8, which rule 941310 looks for"
)

// excuse returns the reason for a difference, or nothing. A reason counts only if the firewalls agree once its
// cause is taken away, so that it cannot hide another difference.
func excuse(e *traffic.Exchange, ours, theirs judge) string {
	canAgree := func(e *traffic.Exchange) bool {
		got := ours(e)
		for range 500 {
			if theirs(e).equals(got) {
				return true
			}
		}
		return false
	}
	filled, valid := *e, *e
	filled.Body = strings.NewReplacer("[]", "0", "{}", "0").Replace(e.Body)
	valid.Header = e.Header.Clone()
	for _, values := range valid.Header {
		values[0] = strings.ToValidUTF8(values[0], "\ufffd")
	}
	highByte := regexp.MustCompile(`%[89A-F][0-9A-F]`)
	valid.Target, valid.Body = highByte.ReplaceAllString(e.Target, "x"), strings.ToValidUTF8(highByte.ReplaceAllString(e.Body, "x"), "x")
	switch {
	case canAgree(e):
		return unstable
	case strings.HasPrefix(e.Header.Get("Content-Type"), "application/json") && canAgree(&filled):
		return emptyContainer
	case slices.Contains(ours(e).rules, "941310") && canAgree(&valid):
		return lostBytes
	}
	return ""
}
