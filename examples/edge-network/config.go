package main

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

const shopHost, staffHost = "shop.example", "staff.shop.example"

var (
	//go:embed files/node.yaml
	nodeTemplate string
	//go:embed files/sites.yaml
	sitesTemplate string
	//go:embed files/shop.zone
	zone string
)

// The zone's name server, as its parent would give it. It is an anycast address like the site's.
var nameServerIPv4, nameServerIPv6 = netip.MustParseAddrPort("203.0.113.53:53"), netip.MustParseAddrPort("[2001:db8:a::53]:53")

func (n *network) writeFiles() (err error) {
	n.trusted, err = testlab.SelfSign(n.dir, shopHost, staffHost)
	err = errors.Join(err, n.write("cluster.secret", rand.Text()+rand.Text()), n.write("admin.token", rand.Text()), n.write("shop.zone", zone))
	for _, each := range n.all() {
		text := each.section()
		if each == n.root() {
			text += sites(n.origin.address, "/admin")
		}
		err = errors.Join(err, n.write(each.name+".yaml", text))
	}
	return err
}

func (n *network) write(name, text string) error {
	return os.WriteFile(n.path(name), []byte(text), 0o600)
}

// sites has the firewall refuse one path.
func sites(origin netip.AddrPort, closedPath string) string {
	return fill(sitesTemplate, map[string]string{"ORIGIN": origin.String(), "CLOSED": closedPath})
}

func (n *node) section() string {
	addresses := func(nodes []*node, port int) string {
		var list []string
		for _, other := range without(nodes, n) {
			list = append(list, fmt.Sprintf(`"%v:%d"`, other.IPv4, port))
		}
		return strings.Join(list, ", ")
	}
	stage, etcd := "default", n.dc.etcd
	if n == n.network.canary() {
		stage = "canary"
	}
	return fill(nodeTemplate, map[string]string{
		"NAME": n.name, "DATA_CENTRE": n.dc.name, "ROOT": n.network.root().name, "STAGE": stage,
		"INTERFACE": testlab.Interface, "PINS": n.network.pins, "IPV4": n.IPv4.String(), "IPV6": n.IPv6.String(),
		"NEIGHBOURS": addresses(n.dc.nodes, 7946), "EVERYONE": addresses(n.network.all(), 7947),
		"VIPS_IPV4": testlab.VIPsIPv4.String(), "VIPS_IPV6": testlab.VIPsIPv6.String(),
		"ETCD": etcd.URL, "ETCD_CA": etcd.CAFile, "ETCD_CERT": etcd.CertFile, "ETCD_KEY": etcd.KeyFile,
		"ROUTER": n.dc.Router.IPv4.String(), "ROUTER_AS": fmt.Sprint(n.dc.bird.AS),
	})
}

func fill(template string, values map[string]string) string {
	return os.Expand(template, func(name string) string { return values[name] })
}
