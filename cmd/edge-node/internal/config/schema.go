package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/geo"
)

const (
	maxSites        = 20_000
	maxHosts        = 1000
	maxCertificates = 16
	maxNetworks     = 1000
	maxCount        = 10_000_000
)

// claims remembers the line on which each name was first used.
type claims map[string]int

// claim returns a reader of a value that may stand in the file only once.
func (d *decoder) claim(taken claims, kind string, into *string, parse func(string) (string, error)) func(value) {
	return func(v value) {
		scalar(d, into, parse)(v)
		if line, ok := taken[*into]; ok {
			d.fail(v, "%s %q is already claimed on line %d: remove or change one", kind, *into, line)
		} else if *into != "" {
			taken[*into], _ = v.place()
		}
	}
}

func (d *decoder) config(root value) Config {
	var (
		c            Config
		version      string
		names, hosts = claims{}, claims{}
	)
	c.Bundle = &Bundle{Sites: map[string]Hash{}, Blobs: d.blobs, Compiler: d.compiler}
	faults := len(d.problems)
	sections := fields{
		"version": scalar(d, &version, parseVersion),
		"node": func(v value) {
			if !d.sitesOnly {
				d.node(v, &c.Node)
			}
			c.Bundle.NodeSection = hashOf(v)
		},
		"rollout": func(v value) { d.plan(v, &c.Bundle.Plan) },
		"zones":   func(v value) { d.zones(v, &c) },
		"sites": func(v value) {
			d.list(v, 1, maxSites, func(v value) {
				var s Site
				hash := d.record(v, "waf", func(source *Source) {
					s = d.site(v, names, hosts)
					source.Name, source.Hosts = s.Name, s.Hosts
				})
				c.Sites, c.Bundle.Sites[s.Name] = append(c.Sites, s), hash
			})
		},
	}
	if d.nodeOnly {
		skip := func(value) {}
		sections["rollout"], sections["zones"], sections["sites"] = skip, skip, skip
	}
	if d.mapping(root, sections, "version"); d.nodeOnly {
		return c
	}
	// A node that has a root gets its sites from there.
	if c.Sites == nil && c.Zones == nil && c.Node.Root == "" && !slices.ContainsFunc(d.problems[faults:], isAboutSites) && d.isMapping(root) {
		d.fail(root, "%s needs the key %q", root.name, "sites")
	}
	if len(d.problems) == 0 {
		d.checkFirewalls(&c.Node)
		d.checkACME(root, &c)
	}
	return c
}

func isAboutSites(p Problem) bool {
	return strings.HasPrefix(p.Message, "sites ") || strings.HasSuffix(p.Message, `did you mean "sites"?`)
}

func (d *decoder) isMapping(v value) bool {
	_, isMapping := d.lookThrough(v.node).(*ast.MappingNode)
	return isMapping
}

// hashOf hashes a section's keys and values. Nothing may have checked it, so aliases are not expanded.
func hashOf(v value) Hash {
	var words wordList
	ast.Walk(&words, v.node)
	return sha256.Sum256(words)
}

type wordList []byte

func (w *wordList) Visit(node ast.Node) ast.Visitor {
	if scalar, ok := node.(ast.ScalarNode); ok {
		*w = append(append(*w, scalar.GetToken().Value...), 0)
	}
	return w
}

func (d *decoder) node(v value, n *Node) {
	addresses := claims{}
	listener := func(into *string) func(value) {
		return func(v value) {
			d.claim(addresses, "address", into, ParseListenAddress)(v)
			if isAnyPort(*into) {
				delete(addresses, *into)
			}
		}
	}
	d.mapping(v, fields{
		"http":                listener(&n.HTTP),
		"https":               listener(&n.HTTPS),
		"dns":                 listener(&n.DNS),
		"admin":               listener(&n.Admin),
		"public_https_port":   scalar(d, &n.PublicHTTPSPort, countUpTo(65535)),
		"admin_token_file":    scalar(d, &n.AdminTokenFile, d.tokenFile),
		"secret_file":         scalar(d, &n.Secrets, d.secretsFile),
		"data_dir":            scalar(d, &n.DataDir, d.path),
		"access_log":          scalar(d, &n.AccessLog, d.logDestination),
		"trusted_proxies":     d.networks(&n.TrustedProxies),
		"proxy_protocol_from": d.networks(&n.ProxyProtocolFrom),
		"interface":           scalar(d, &n.Interface, ParseInterface),
		"packets":             func(v value) { d.packets(v, &n.Packets) },
		"mmdb_files":          listOf(d, &n.Databases, 0, maxDatabases, func(v value, db *geo.Database) { scalar(d, db, d.database)(v) }),
		"name":                scalar(d, &n.Name, parseName),
		"data_centre":         scalar(d, &n.DataCentre, parseName),
		"region":              scalar(d, &n.Region, parseName),
		"root":                scalar(d, &n.Root, parseName),
		"stage":               scalar(d, &n.Stage, parseName),
		"probation":           scalar(d, &n.Probation, parseDuration),
		"prometheus_gate":     func(v value) { d.prometheusGate(v, &n.PrometheusGate) },
		"regional_tier":       scalar(d, &n.RegionalTier, parseName),
		"cluster":             func(v value) { d.cluster(v, &n.Cluster, listener) },
		"cache":               func(v value) { d.storage(v, &n.Cache) },
		"workers":             func(v value) { d.sandbox(v, &n.Workers) },
		"reverse_dns":         scalar(d, &n.ReverseDNS, parseReverseDNS),
		"overload":            func(v value) { d.overload(v, &n.Overload) },
		"limits": d.section(fields{
			"ratelimit_memory":       scalar(d, &n.Limits.RateLimitMemory, sizeBetween("64KiB", "1GiB")),
			"inspected_bodies":       scalar(d, &n.Limits.InspectedBodies, sizeBetween("1MiB", "1TiB")),
			"connections":            scalar(d, &n.Limits.Connections, countUpTo(maxCount)),
			"connections_per_client": scalar(d, &n.Limits.ConnectionsPerClient, parseCountOrOff),
			"header_size":            scalar(d, &n.Limits.HeaderSize, sizeBetween("1KiB", "1MiB")),
			"dns_response_rate":      scalar(d, &n.Limits.DNSResponseRate, parseCountOrOff),
			"quic_retry_rate":        scalar(d, &n.Limits.QUICRetryRate, countUpTo(maxCount)),
		}),
		"timeouts": d.section(fields{
			"header":   scalar(d, &n.Timeouts.Header, parseDuration),
			"body":     scalar(d, &n.Timeouts.Body, parseDuration),
			"send":     scalar(d, &n.Timeouts.Send, parseDuration),
			"idle":     scalar(d, &n.Timeouts.Idle, parseDuration),
			"shutdown": scalar(d, &n.Timeouts.Shutdown, parseDuration),
		}),
	})
	if n.Root != "" && n.Cluster.Secrets == nil && len(d.problems) == 0 {
		d.fail(v, "root needs a cluster section, by which nodes reach it")
	}
	if err := n.checkBalancing(); err != nil && len(d.problems) == 0 {
		d.fail(v, "%v", err)
	}
	if n.RegionalTier != "" && n.Cluster.WideGossip.Listen == "" && len(d.problems) == 0 {
		d.fail(v, "regional_tier needs cluster.wide_gossip, by which data centres find each other")
	}
}

func (d *decoder) site(v value, names, hosts claims) Site {
	var (
		s       Site
		passWAF *bool
		passes  = map[string]bool{"pass": true, "block": false}
		origins = d.originKeys(&s)
		faults  = len(d.problems)
	)
	d.mapping(v, fields{
		"on_panic": d.section(fields{
			"waf": func(v value) {
				passWAF = new(bool)
				scalar(d, passWAF, oneOf(passes))(v)
			},
			"cache": scalar(d, &s.OnPanic.FailCache, oneOf(map[string]bool{"pass": false, "block": true})),
		}),
		"name": d.claim(names, "site name", &s.Name, parseName),
		"hosts": listOf(d, &s.Hosts, 1, maxHosts, func(v value, host *string) {
			d.claim(hosts, "host", host, parseHostPattern)(v)
		}),
		"origins":           origins.origins,
		"pools":             origins.pools,
		"balance":           func(v value) { d.originPolicy(v, &s.Balance) },
		"health_check":      func(v value) { d.healthCheck(v, &s.HealthCheck) },
		"certificates":      listOf(d, &s.Certificates, 0, maxCertificates, d.certificate),
		"acme":              func(v value) { d.acme(v, &s.ACME) },
		"waf":               func(v value) { s.WAF = d.sharedWAF(v) },
		"cache":             func(v value) { d.cache(v, &s.Cache) },
		"floods":            func(v value) { d.floods(v, &s.Floods) },
		"bots":              func(v value) { s.Bots = d.bots(v) },
		"worker":            func(v value) { s.Worker = d.worker(v) },
		"ratelimits":        d.rateLimits(&s.RateLimits),
		"redirect_to_https": scalar(d, &s.RedirectToHTTPS, parseBool),
		"max_body_size":     scalar(d, &s.MaxBodySize, sizeBetween("1B", "1024TiB")),
		"timeouts": d.section(fields{
			"connect":  scalar(d, &s.Timeouts.Connect, parseDuration),
			"response": scalar(d, &s.Timeouts.Response, parseDuration),
			"stream":   scalar(d, &s.Timeouts.Stream, parseDuration),
		}),
	}, "name", "hosts")
	origins.check(v, faults)
	d.checkSiteACME(v, &s)
	if s.OnPanic.PassWAF = passWAF != nil && *passWAF; passWAF != nil && !*passWAF && s.WAF != nil && s.WAF.FailOpen {
		d.fail(v, "on_panic cannot block for a waf whose on_limit is pass: change one")
	}
	return s
}

func (d *decoder) certificate(v value, c *Certificate) {
	d.mapping(v, fields{
		"cert_file": scalar(d, &c.CertFile, d.siteFileName),
		"key_file":  scalar(d, &c.KeyFile, d.siteFileName),
	}, "cert_file", "key_file")
	if c.CertFile != "" && c.KeyFile != "" {
		pair, err := c.load(d.siteFile)
		if c.loaded = &pair; err != nil {
			d.fail(v, "%v", err)
		}
	}
}

func (d *decoder) siteFileName(text string) (string, error) {
	_, err := d.siteFile(text)
	return text, err
}

func (d *decoder) section(known fields) func(value) {
	return func(v value) { d.mapping(v, known) }
}

func listOf[T any](d *decoder, into *[]T, least, most int, read func(value, *T)) func(value) {
	return func(v value) {
		d.list(v, least, most, func(v value) {
			var item T
			read(v, &item)
			*into = append(*into, item)
		})
	}
}

// oneOrMore reads a list, or a single value in its place. It refuses an empty one, which could mean all or none.
func oneOrMore[T any](d *decoder, into *[]T, most int, parse func(string) (T, error)) func(value) {
	return func(v value) {
		if _, isList := d.lookThrough(v.node).(*ast.SequenceNode); isList {
			listOf(d, into, 1, most, func(v value, item *T) { scalar(d, item, parse)(v) })(v)
			return
		}
		*into = make([]T, 1)
		scalar(d, &(*into)[0], parse)(v)
	}
}

func (d *decoder) networks(into *[]netip.Prefix) func(value) {
	return listOf(d, into, 0, maxNetworks, func(v value, network *netip.Prefix) { scalar(d, network, parseNetwork)(v) })
}

func (d *decoder) path(text string) (string, error) {
	switch {
	case strings.Contains(text, "-----BEGIN"):
		return "", errors.New("this must name a file, and not be its content") // which any other message would quote
	case text[0] == '~':
		return "", fmt.Errorf("the ~ in %q is not expanded: write the full path", text)
	case filepath.IsAbs(text):
		return text, nil
	}
	return filepath.Abs(filepath.Join(d.dir, text))
}

func (d *decoder) readRelative(text string) ([]byte, error) {
	path, err := d.path(text)
	if err != nil {
		return nil, err
	}
	data, err := d.read(path)
	if err != nil {
		return nil, fmt.Errorf("%w (paths are relative to the configuration file)", err)
	}
	return data, nil
}

func (d *decoder) readablePath(text string) (string, error) {
	if _, err := d.readRelative(text); err != nil {
		return "", err
	}
	return d.path(text)
}

func (d *decoder) tokenFile(text string) (string, error) {
	path, err := d.readablePath(text)
	if err == nil {
		_, err = loadToken(path, d.read)
	}
	return path, err
}

func (d *decoder) logDestination(text string) (string, error) {
	if text == LogToStdout || text == LogOff {
		return text, nil
	}
	if _, err := parseBool(text); err == nil || text == "stderr" || text == "-" {
		return "", fmt.Errorf("%q would name a file: write %s, %s or a path such as ./access.log", text, LogToStdout, LogOff)
	}
	return d.path(text)
}
