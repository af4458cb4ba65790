package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns/zone"
)

const maxZones, maxEdgeAddresses, maxSecondaries = 10_000, 16, 16

// A zone travels among the sites, under a name that no site can have.
const zonePrefix = "zone:"

// ZoneOf returns the zone that a name in Bundle.Sites stands for, if it is not a site's.
func ZoneOf(entry string) (name string, isZone bool) { return strings.CutPrefix(entry, zonePrefix) }

// Title is what messages call a name in Bundle.Sites.
func Title(entry string) string {
	if name, isZone := ZoneOf(entry); isZone {
		return "zone " + name
	}
	return "site " + entry
}

// zoneFile is what a zone's data is made from.
type zoneFile struct {
	name string
	text Hash
}

// Zone reads a zone's source as untrusted. It parses no file that is in use already.
func (c *Compiler) Zone(hash Hash, load Loader) (z authdns.Zone, err error) {
	_, err = c.read(hash, load, func(d *decoder, v value) { z = d.zone(v, claims{}) })
	return z, err
}

func (d *decoder) zones(v value, c *Config) {
	names := claims{}
	d.list(v, 0, maxZones, func(v value) {
		var z authdns.Zone
		hash := d.record(v, "", func(source *Source) {
			z = d.zone(v, names)
			source.Name = zonePrefix + z.Name
		})
		c.Zones, c.Bundle.Sites[zonePrefix+z.Name] = append(c.Zones, z), hash
	})
}

func (d *decoder) zone(v value, names claims) (z authdns.Zone) {
	var file value
	d.mapping(v, fields{
		"name":      d.claim(names, "zone", &z.Name, parseZoneName),
		"file":      func(v value) { file = v },
		"addresses": oneOrMore(d, &z.Addresses, maxEdgeAddresses, parseEdgeAddress),
		"transfers": func(v value) { z.Transfers = d.transfers(v) },
	}, "name", "file")
	if file.node != nil && z.Name != "" {
		scalar(d, &z.Data, func(path string) (*zone.Zone, error) { return d.zoneData(z.Name, path) })(file)
	}
	slices.SortFunc(z.Addresses, netip.Addr.Compare)
	z.Addresses = slices.Compact(z.Addresses)
	return z
}

func (d *decoder) zoneData(name, path string) (*zone.Zone, error) {
	text, err := d.largeSiteFile(path, zone.MaxFileSize)
	if err != nil {
		return nil, err
	}
	key := zoneFile{name, d.source.Files[path]}
	if data := d.compiler.zones.get(key); data != nil {
		return data, nil
	}
	data, err := zone.Parse(name, PlainText(text))
	if fault, ok := errors.AsType[*zone.Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Message)
	} else if err == nil {
		d.compiler.zones.put(key, data)
	}
	return data, err
}

func parseZoneName(text string) (string, error) {
	// A reverse zone for part of a /24 has a slash in it (RFC 2317).
	if name := strings.ToLower(strings.TrimSuffix(text, ".")); isDomain(strings.ReplaceAll(name, "/", "-")) {
		return name, nil
	}
	name, err := parseHostPattern(text)
	if err != nil || !isDomain(name) {
		return "", fmt.Errorf("%q is not a domain name: write it as in shop.example", text)
	}
	return name, nil
}

func parseEdgeAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if address = address.Unmap(); err != nil || address.Zone() != "" || address.IsUnspecified() || address.IsMulticast() {
		return address, fmt.Errorf("%q is not an address that visitors can reach: write it as in 192.0.2.1 or 2001:db8::1", text)
	}
	return address, nil
}

func (d *decoder) transfers(v value) *authdns.Transfers {
	t := &authdns.Transfers{Key: authdns.Key{Algorithm: dns.HmacSHA256}}
	algorithms := map[string]string{"hmac-sha256": dns.HmacSHA256, "hmac-sha384": dns.HmacSHA384, "hmac-sha512": dns.HmacSHA512}
	d.mapping(v, fields{
		"key": func(v value) {
			d.mapping(v, fields{
				"name":        scalar(d, &t.Key.Name, parseZoneName),
				"algorithm":   scalar(d, &t.Key.Algorithm, oneOf(algorithms)),
				"secret_file": scalar(d, &t.Key.Secret, d.tsigSecret),
			}, "name", "secret_file")
		},
		"allow":  oneOrMore(d, &t.Allow, maxNetworks, parseNetwork),
		"notify": oneOrMore(d, &t.Notify, maxSecondaries, parseSecondary),
	}, "key")
	t.Key.Name += "."
	return t
}

// tsigSecret never quotes the file.
func (d *decoder) tsigSecret(path string) (authdns.Secret, error) {
	const shortest, longest = 16, 512
	data, err := d.siteFile(path)
	if err != nil {
		return nil, err
	}
	secret, err := base64.StdEncoding.DecodeString(strings.TrimSpace(PlainText(data)))
	if err != nil || len(secret) < shortest || len(secret) > longest {
		return nil, fmt.Errorf("%s must hold only %d to %d bytes in base64, such as the output of \"openssl rand -base64 32\"", path, shortest, longest)
	}
	return secret, nil
}

func parseSecondary(text string) (netip.AddrPort, error) {
	at, err := netip.ParseAddrPort(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil {
		at, err = netip.AddrPortFrom(address, 53), nil
	}
	if err != nil || at.Port() == 0 || at.Addr().IsUnspecified() || at.Addr().IsMulticast() {
		return at, fmt.Errorf("%q is not a server's address: write 192.0.2.53, or with a port 192.0.2.53:5353 or \"[2001:db8::53]:5353\"", text)
	}
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port()), nil
}
