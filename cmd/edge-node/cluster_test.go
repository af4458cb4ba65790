package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/traffic"
)

const memberConfig = `version: 1
node:
  name: %[1]s
  data_centre: %[2]s
  data_dir: %[1]s
  http: "127.0.0.1:80"
  interface: lab0
  cluster:
    secret_file: secret
    peers: {listen: ":7948"}
    gossip: {listen: "%[3]s:7946", join: ["192.0.2.1:7946"]}
    wide_gossip: {listen: "%[3]s:7947", join: ["192.0.2.1:7947"]}
sites: [{name: shop, hosts: ["*"], origins: [{url: "http://127.0.0.1:3000"}]}]
`

func TestARuleFoundOnOneNodeProtectsAnother(t *testing.T) {
	for _, dataCentre := range []string{"porto", "lisbon"} {
		t.Run("from porto to "+dataCentre, func(t *testing.T) {
			l := newLab(t)
			l.write("secret", strings.Repeat("secret", 6))
			status := func(name string) control.Status {
				status, _ := control.FetchStatus(t.Context(), l.path(name))
				return status
			}
			join := func(host *testlab.Host, name, dataCentre string) {
				l.write(name+".yaml", fmt.Sprintf(memberConfig, name, dataCentre, host.IPv4))
				l.start(host, "edge-node", "serve", "--config", name+".yaml")
				l.await(name+" to serve", func() bool { return status(name).Cluster != nil })
			}
			join(l.Edge, "flooded", "porto")
			join(l.Outside, "spared", dataCentre)
			l.await("the nodes to meet", func() bool { return len(status("flooded").Cluster.Members) == 2 })

			l.flood(traffic.FixedLengthFlood(1240))
			l.await("the other node's rule", func() bool {
				return slices.ContainsFunc(status("spared").Packets.Floods, func(rule packetpath.FloodRule) bool {
					return rule.FromPeer && strings.Contains(rule.Fingerprint, "proto=udp & length=1240")
				})
			})
			printed := l.mustRun(l.Outside, "edge-node", "status", "--data-dir", "spared")
			assert.Contains(t, printed, "from a peer")
			assert.Regexp(t, `flooded +porto +1 +192.0.2.1:7948`, printed)
		})
	}
}
