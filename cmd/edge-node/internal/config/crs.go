package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/crs"
	"github.com/foreshore-go/foreshore/waf/seclang"
)

type owaspSet struct {
	ruleset *waf.Ruleset
	files   RuleFiles
}

func (d *decoder) crs(v value, mode *Mode) *waf.Ruleset {
	var (
		opts          crs.Options
		before, after []string
		faults        = len(d.problems)
	)
	*mode = Log
	d.mapping(v, fields{
		"mode":                scalar(d, mode, parseMode),
		"paranoia":            scalar(d, &opts.Paranoia, countUpTo(4)),
		"threshold":           scalar(d, &opts.Threshold, countUpTo(maxCount)),
		"allow_methods":       d.texts(&opts.AllowMethods, maxNames, func(text string) (string, error) { return strings.ToUpper(text), nil }),
		"allow_content_types": d.texts(&opts.AllowContentTypes, maxNames, asIs),
		"allow_encodings":     d.texts(&opts.AllowEncodings, maxNames, asIs),
		"inspect_responses":   scalar(d, &opts.InspectResponses, parseBool),
		"response_threshold":  scalar(d, &opts.ResponseThreshold, countUpTo(maxCount)),
		"before":              d.texts(&before, maxNames, d.rulePath),
		"after":               d.texts(&after, maxNames, d.rulePath),
	})
	if *mode == Off || len(d.problems) > faults {
		return nil
	}
	key := describeCRS(opts, before, after)
	if _, known := d.owasp[key]; !known {
		if len(d.owasp) == maxOWASPSets {
			d.fail(v, "the sites have more than %d different crs sections: tune single sites with skip rules or disabled", maxOWASPSets)
			return nil
		}
		d.owasp[key] = d.findOrCompileCRS(v, key, opts, before, after)
	}
	d.source.RuleFiles = d.owasp[key].files
	return d.owasp[key].ruleset
}

func (d *decoder) findOrCompileCRS(v value, key string, opts crs.Options, before, after []string) (set owaspSet) {
	// fmt prints maps in order.
	withFiles := func() string { return fmt.Sprint(key, set.files) }
	if d.load != nil {
		set.files = d.source.RuleFiles
		if set.ruleset = d.compiler.owasp.get(withFiles()); set.ruleset != nil {
			return set
		}
	} else if len(before)+len(after) > 0 {
		set.files = RuleFiles{map[string]Hash{}, map[string][]string{}}
	}
	opts.Before, opts.After = ruleSources(ruleFS{d, &set.files}, before), ruleSources(ruleFS{d, &set.files}, after)
	if set.ruleset = d.compileCRS(v, opts); set.ruleset != nil {
		d.compiler.owasp.put(withFiles(), set.ruleset)
	}
	return set
}

func (d *decoder) rulePath(text string) (string, error) {
	_, err := d.path(text)
	return filepath.ToSlash(filepath.Clean(text)), err
}

func describeCRS(opts crs.Options, before, after []string) string {
	opts.Paranoia = max(opts.Paranoia, 1)
	return fmt.Sprintf("%#v %q %q", opts, before, after)
}

func ruleSources(files fs.FS, patterns []string) (sources []seclang.Source) {
	for _, pattern := range patterns {
		sources = append(sources, seclang.Files(files, pattern))
	}
	return sources
}

func (d *decoder) compileCRS(v value, opts crs.Options) *waf.Ruleset {
	ruleset, err := crs.Ruleset(opts)
	if faults, ok := errors.AsType[*waf.CompileError](err); ok {
		for _, problem := range faults.Problems {
			d.fail(v, "%s", problem)
		}
	} else if err != nil {
		d.fail(v, "%v", err)
	}
	return ruleset
}
