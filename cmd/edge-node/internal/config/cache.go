package config

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/tieredcache/reserve"
)

const (
	maxCacheRules = 1000
	maxKeyParts   = 100
)

// Storage is the cache that a node's sites share. Zero fields have the blocks' defaults.
type Storage struct {
	// The disk is off if DiskSize is zero. An empty Dir is one in the data directory.
	MemorySize, DiskSize, MaxObjectSize int64
	Dir                                 string
	CollapseTimeout, PeerTimeout        time.Duration
	TierWindow, TierRevisit             time.Duration
	// Reserve is off if it has no endpoint.
	Reserve reserve.Options
}

// Cache is how a site uses that cache.
type Cache struct {
	Off, Untiered           bool
	UpperTier, FallbackTier string
	CacheSettings
	// The first rule that matches replaces the settings.
	Rules []CacheRule
}

// CacheSettings is what can differ between a site's requests.
type CacheSettings struct {
	// Policy has neither a Target nor a Partition, which follow from Key.
	Policy cache.Policy
	Key    CacheKey
}

// CacheKey changes what the key holds. Names of parameters may have wildcards.
type CacheKey struct {
	KeepQuery, IgnoreQuery []string
	SortQuery              bool
	Headers, Cookies       []string
}

// CacheRule matches if each of its lists is empty or has a pattern that matches.
type CacheRule struct {
	Paths, Cookies []string
	CacheSettings
}

func (d *decoder) storage(v value, s *Storage) {
	faults := len(d.problems)
	d.mapping(v, fields{
		"memory_size":      scalar(d, &s.MemorySize, sizeBetween("1MiB", "16TiB")),
		"disk_size":        scalar(d, &s.DiskSize, sizeBetween("1MiB", "1024TiB")),
		"dir":              scalar(d, &s.Dir, d.path),
		"max_object_size":  scalar(d, &s.MaxObjectSize, sizeBetween("1B", "1024TiB")),
		"collapse_timeout": scalar(d, &s.CollapseTimeout, parseDuration),
		"peer_timeout":     scalar(d, &s.PeerTimeout, parseDuration),
		"tiers": d.section(fields{
			"window":  scalar(d, &s.TierWindow, durationFrom("1s")),
			"revisit": scalar(d, &s.TierRevisit, durationFrom("1s")),
		}),
		"reserve": func(v value) { d.reserve(v, &s.Reserve) },
	})
	switch {
	case len(d.problems) > faults:
	case s.Dir != "" && s.DiskSize == 0:
		d.fail(v, "cache has a dir, so it needs a disk_size")
	case s.DiskSize > 0 && s.MaxObjectSize > s.DiskSize:
		d.fail(v, "max_object_size is larger than disk_size: lower it")
	}
}

func (d *decoder) reserve(v value, r *reserve.Options) {
	faults := len(d.problems)
	d.mapping(v, fields{
		"endpoint":        scalar(d, &r.Endpoint, asIs),
		"bucket":          scalar(d, &r.Bucket, asIs),
		"region":          scalar(d, &r.Region, asIs),
		"prefix":          scalar(d, &r.Prefix, asIs),
		"access_key":      scalar(d, &r.AccessKey, asIs),
		"secret_key_file": scalar(d, &r.SecretKey, d.wordFile),
		"min_lifetime":    scalar(d, &r.MinLifetime, parseDuration),
		"retention":       scalar(d, &r.Retention, durationFrom("1d")),
		"timeout":         scalar(d, &r.Timeout, parseDuration),
	}, "endpoint", "bucket", "access_key", "secret_key_file")
	if len(d.problems) > faults {
		return
	}
	if trial, err := reserve.New(*r); err != nil {
		d.fail(v, "%v", err)
	} else {
		trial.Close()
	}
}

// wordFile reads a secret. No message quotes it.
func (d *decoder) wordFile(text string) (string, error) {
	data, err := d.readRelative(text)
	if err != nil {
		return "", err
	}
	words := strings.Fields(PlainText(data))
	if len(words) != 1 || len(words[0]) > 1024 {
		return "", fmt.Errorf("%s must hold the key and nothing else", text)
	}
	return words[0], nil
}

func (d *decoder) cache(v value, c *Cache) {
	var rules value
	known, faults := d.cacheSettings(&c.CacheSettings), len(d.problems)
	known["enabled"] = scalar(d, &c.Off, parseOpposite)
	known["tiered"] = scalar(d, &c.Untiered, parseOpposite)
	known["upper_tier"] = scalar(d, &c.UpperTier, parseName)
	known["fallback_tier"] = scalar(d, &c.FallbackTier, parseName)
	known["rules"] = func(v value) { rules = v } // read last, since they start from the site's settings
	d.mapping(v, known)
	switch {
	case len(d.problems) > faults:
	case c.UpperTier == "" && c.FallbackTier != "":
		d.fail(v, "fallback_tier needs upper_tier")
	case c.UpperTier != "" && c.UpperTier == c.FallbackTier:
		d.fail(v, "upper_tier and fallback_tier must differ")
	case c.UpperTier != "" && c.Untiered:
		d.fail(v, "upper_tier cannot go with \"tiered: false\": remove one")
	}
	if rules.node != nil {
		listOf(d, &c.Rules, 0, maxCacheRules, func(v value, rule *CacheRule) { d.cacheRule(v, rule, c.CacheSettings) })(rules)
	}
}

func (d *decoder) cacheRule(v value, rule *CacheRule, site CacheSettings) {
	rule.CacheSettings = site
	known, faults := d.cacheSettings(&rule.CacheSettings), len(d.problems)
	known["paths"] = d.texts(&rule.Paths, maxKeyParts, parsePathPattern)
	known["cookies"] = d.texts(&rule.Cookies, maxKeyParts, parseToken)
	if d.mapping(v, known); len(d.problems) == faults && len(rule.Paths)+len(rule.Cookies) == 0 {
		d.fail(v, "a cache rule needs paths, cookies or both")
	}
}

func (d *decoder) cacheSettings(s *CacheSettings) fields {
	p := &s.Policy
	return fields{
		"bypass":                   scalar(d, &p.Bypass, parseBool),
		"lifetime":                 scalar(d, &p.Lifetime, parseDurationOrOff),
		"default_lifetime":         scalar(d, &p.DefaultLifetime, parseDurationOrOff),
		"stale_while_revalidate":   scalar(d, &p.StaleWhileRevalidate, parseDurationOrOff),
		"stale_if_error":           scalar(d, &p.StaleIfError, parseDurationOrOff),
		"supply_last_modified":     scalar(d, &p.SupplyLastModified, parseBool),
		"ignore_client_directives": scalar(d, &p.IgnoreClientDirectives, parseBool),
		"key": func(v value) {
			s.Key = CacheKey{}
			d.mapping(v, fields{
				"keep_query":   d.texts(&s.Key.KeepQuery, maxKeyParts, asIs),
				"ignore_query": d.texts(&s.Key.IgnoreQuery, maxKeyParts, asIs),
				"sort_query":   scalar(d, &s.Key.SortQuery, parseBool),
				"headers":      d.texts(&s.Key.Headers, maxKeyParts, parseFieldName),
				"cookies":      d.texts(&s.Key.Cookies, maxKeyParts, parseToken),
			})
		},
	}
}

func parsePathPattern(text string) (string, error) {
	if text[0] != '/' && text[0] != '*' || strings.ContainsAny(text, "?#%") {
		return "", fmt.Errorf("%q is not a path: write it as in /static/* or \"*.css\", with no query and no escapes", text)
	}
	return text, nil
}

func parseToken(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) {
		return "", fmt.Errorf("%q is not a name: it has a space or a separator", text)
	}
	return text, nil
}

func parseFieldName(text string) (string, error) {
	name, err := parseToken(text)
	return http.CanonicalHeaderKey(name), err
}
