package rfc

import (
	"net/http"
	"strings"
	"time"
)

// Limit is the argument of a directive that may be absent.
type Limit struct {
	Set   bool
	Value time.Duration
}

// set keeps the first of several. An invalid argument reads as 0, which errs towards stale.
func (l *Limit) set(argument string) {
	if len(argument) >= 2 && argument[0] == '"' && argument[len(argument)-1] == '"' {
		argument = argument[1 : len(argument)-1]
	}
	if !l.Set {
		l.Value, _ = seconds(argument)
		l.Set = true
	}
}

// Directives is a Cache-Control field, of a request or of a response. The forms of private and
// no-cache that name fields are read as if they named none.
type Directives struct {
	MaxAge, SharedMaxAge, MinFresh, MaxStale, StaleWhileRevalidate, StaleIfError Limit

	NoStore, NoCache, Private, Public, OnlyIfCached bool
	MustRevalidate, ProxyRevalidate, MustUnderstand bool
}

// ParseDirectives reads the lines of a Cache-Control field.
func ParseDirectives(lines []string) (d Directives) {
	for item := range Items(lines) {
		name, argument, _ := strings.Cut(item, "=")
		if name != trim(name) {
			argument = "invalid"
		}
		name = strings.ToLower(trim(name))
		if name == "max-stale" && argument == "" {
			argument = "2147483648"
		}
		if limit := d.limit(name); limit != nil {
			limit.set(argument)
		} else if flag := d.flag(name); flag != nil {
			*flag = true
		}
	}
	return d
}

func (d *Directives) limit(name string) *Limit {
	switch name {
	case "max-age":
		return &d.MaxAge
	case "s-maxage":
		return &d.SharedMaxAge
	case "min-fresh":
		return &d.MinFresh
	case "max-stale":
		return &d.MaxStale
	case "stale-while-revalidate":
		return &d.StaleWhileRevalidate
	case "stale-if-error":
		return &d.StaleIfError
	}
	return nil
}

func (d *Directives) flag(name string) *bool {
	switch name {
	case "no-store":
		return &d.NoStore
	case "no-cache":
		return &d.NoCache
	case "private":
		return &d.Private
	case "public":
		return &d.Public
	case "only-if-cached":
		return &d.OnlyIfCached
	case "must-revalidate":
		return &d.MustRevalidate
	case "proxy-revalidate":
		return &d.ProxyRevalidate
	case "must-understand":
		return &d.MustUnderstand
	}
	return nil
}

// responseDirectives prefers a valid CDN-Cache-Control, which also overrules Expires (RFC 9213).
func responseDirectives(h http.Header) (d Directives, targeted bool) {
	members, ok := parseDictionary(strings.Join(h["Cdn-Cache-Control"], ","))
	if !ok || len(members) == 0 {
		return ParseDirectives(h["Cache-Control"]), false
	}
	for name, value := range members {
		if limit := d.limit(name); limit != nil {
			limit.Value, limit.Set = seconds(value) // only an Integer counts
		} else if flag := d.flag(name); flag != nil {
			*flag = value != "?0"
		}
	}
	return d, true
}
