package config

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/geo"
	"github.com/foreshore-go/foreshore/waf"
)

const (
	maxFirewallRules = 10_000
	maxNames         = 1000
	maxDatabases     = 4
	// maxOWASPSets bounds the time and memory of loading, since each set takes a fifth of a second and megabytes.
	maxOWASPSets = 64
)

// Mode says what some rules may do.
type Mode string

// The modes.
const (
	Block Mode = "block"
	Log   Mode = "log"
	Off   Mode = "off"
)

var parseMode = oneOf(map[string]Mode{"block": Block, "log": Log, "off": Off})

// WAF is a site's firewall, with its rules compiled. Sites may share one.
type WAF struct {
	// Mode and CRSMode are never empty, and Mode is never Off.
	Mode, CRSMode Mode
	OwnRules      int
	Rulesets      []*waf.Ruleset
	Limits        waf.Limits
	FailOpen      bool
	Disabled      []string
	SecretNames   []string
	// owasp keeps the set that a simulated one was made from, for other sites to find.
	owasp *waf.Ruleset
}

// New makes the firewall for one site. The options bring what the file does not say.
func (w *WAF) New(node *Node, opts waf.Options) (*waf.Firewall, error) {
	opts.Rulesets, opts.Simulate, opts.Limits, opts.FailOpen = w.Rulesets, w.Mode == Log, w.Limits, w.FailOpen
	opts.SecretNames, opts.TrustedProxies = w.SecretNames, node.TrustedProxies
	if databases := node.Databases; len(databases) > 0 {
		opts.LookupGeo = func(_ *http.Request, client netip.Addr) waf.Geo { return geo.Lookup(databases, client) }
	}
	if opts.LookupBot == nil {
		opts.LookupBot = knowNothing
	}
	firewall, err := waf.New(opts)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, id := range w.Disabled {
		if firewall.SetEnabled(id, false) != nil && !isDormant(id, opts) {
			errs = append(errs, fmt.Errorf("disabled: no rule or limit has the ID %q", id))
		}
	}
	return firewall, errors.Join(errs...)
}

func knowNothing(*http.Request, netip.Addr) waf.Bot { return waf.Bot{} }

// isDormant reports whether an ID is that of an OWASP rule that does not run, so that lowering the paranoia level
// or turning the set off breaks no file. Those are the IDs that a rule may skip.
func isDormant(id string, opts waf.Options) bool {
	skipper, err := waf.Compile([]waf.Rule{{ID: "probe", Expression: "ssl", Action: waf.Skip, Skip: []string{id}}})
	if err == nil {
		opts.Rulesets = append([]*waf.Ruleset{skipper}, opts.Rulesets...)
		_, err = waf.New(opts)
	}
	return err == nil && !strings.HasPrefix(id, "tag:")
}

// firewalls holds what has been compiled, so that sites with the same rules share them.
type firewalls struct {
	bySection map[ast.Node]*WAF
	sources   map[ast.Node]Hash
	owasp     map[string]owaspSet
	// sound are the sections without faults, in order.
	sound []value
}

// sharedWAF reads a section once, however many sites refer to it.
func (d *decoder) sharedWAF(v value) *WAF {
	section := d.resolve(v)
	if _, known := d.bySection[section]; !known && section != nil {
		d.sources[section] = d.record(v, "", func(*Source) { d.bySection[section] = d.waf(v) })
		if w := d.bySection[section]; w != nil && d.sources[section] != (Hash{}) {
			d.compiler.firewalls.put(d.sources[section], w)
		}
	}
	d.source.WAF = d.sources[section]
	return d.bySection[section]
}

func (d *decoder) waf(v value) *WAF {
	var (
		w      = &WAF{Mode: Block, CRSMode: Off}
		own    = ownRules{ids: claims{}, names: claims{}}
		work   int
		faults = len(d.problems)
	)
	d.mapping(v, fields{
		"mode":         scalar(d, &w.Mode, parseMode),
		"crs":          func(v value) { w.owasp = d.crs(v, &w.CRSMode) },
		"rules":        func(v value) { d.list(v, 0, maxFirewallRules, func(v value) { d.ownRule(v, &own) }) },
		"lists":        func(v value) { d.list(v, 0, maxNames, func(v value) { d.namedList(v, &own) }) },
		"on_limit":     scalar(d, &w.FailOpen, oneOf(map[string]bool{"block": false, "pass": true})),
		"disabled":     d.texts(&w.Disabled, maxFirewallRules, asIs),
		"secret_names": d.texts(&w.SecretNames, maxNames, asIs),
		"limits": d.section(fields{
			"body_size":     scalar(d, &w.Limits.BodyBytes, bufferSize),
			"upload_size":   scalar(d, &w.Limits.UploadBytes, bufferSize),
			"response_size": scalar(d, &w.Limits.ResponseBytes, bufferSize),
			"values":        scalar(d, &w.Limits.Values, countUpTo(1_000_000)),
			"depth":         scalar(d, &w.Limits.Depth, countUpTo(10_000)),
			"work":          scalar(d, &work, countUpTo(2_000_000_000)),
		}),
	})
	if w.Limits.Work, w.OwnRules = int64(work), len(own.rules); w.OwnRules > 0 {
		w.Rulesets = append(w.Rulesets, d.compileOwn(v, &own))
	}
	if w.owasp != nil && w.CRSMode == Log {
		w.Rulesets = append(w.Rulesets, w.owasp.Simulated())
	} else if w.owasp != nil {
		w.Rulesets = append(w.Rulesets, w.owasp)
	}
	if w.Mode == Off || len(w.Rulesets) == 0 {
		w = nil
	} else if len(d.problems) == faults {
		d.sound = append(d.sound, v)
	}
	return w
}

// checkFirewalls finds what only shows once the rules and the node's settings meet.
func (d *decoder) checkFirewalls(node *Node) {
	var opts waf.Options
	if d.sitesOnly { // each node says for itself whether it has the databases
		opts.LookupGeo = func(*http.Request, netip.Addr) waf.Geo { return waf.Geo{} }
	}
	for _, v := range d.sound {
		if _, err := d.bySection[d.resolve(v)].New(node, opts); err != nil {
			reword := strings.NewReplacer("waf: ", "", "Options.LookupGeo is not set", "node.mmdb_files names no database")
			for line := range strings.SplitSeq(err.Error(), "\n") {
				d.fail(v, "%s", reword.Replace(line))
			}
		}
	}
}

func (d *decoder) database(text string) (geo.Database, error) {
	path, err := d.path(text)
	if err != nil {
		return geo.Database{}, err
	}
	return geo.Open(path)
}

func (d *decoder) texts(into *[]string, most int, parse func(string) (string, error)) func(value) {
	return listOf(d, into, 0, most, func(v value, text *string) { scalar(d, text, parse)(v) })
}

func asIs(text string) (string, error) { return text, nil }

func bufferSize(text string) (int, error) {
	size, err := sizeBetween("1KiB", "1GiB")(text)
	return int(size), err
}
