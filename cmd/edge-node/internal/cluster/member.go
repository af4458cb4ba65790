package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"github.com/hashicorp/memberlist"
)

const metaVersion = 1

// Member is a live node.
type Member struct {
	Name         string `json:"name"`
	DataCentre   string `json:"data_centre"`
	RegionalTier string `json:"regional_tier,omitempty"`
	Weight       int    `json:"weight"`
	// Peers is where it takes other nodes' requests.
	Peers netip.AddrPort `json:"peers"`
	wide  bool
}

// meta is what a node gossips about itself. Later versions may only add keys.
type meta struct {
	Version    int            `json:"v"`
	DataCentre string         `json:"dc"`
	Weight     int            `json:"weight"`
	Peers      netip.AddrPort `json:"peers"`
	Regional   string         `json:"regional,omitempty"`
	Wide       bool           `json:"wide,omitempty"`
}

func encodeMeta(m Member) []byte {
	data, _ := json.Marshal(meta{metaVersion, m.DataCentre, m.Weight, m.Peers, m.RegionalTier, m.wide}) // these types cannot fail
	return data
}

func decodeMember(node *memberlist.Node) (Member, error) {
	var m meta
	if err := json.Unmarshal(node.Meta, &m); err != nil {
		return Member{}, fmt.Errorf("its description cannot be read: %w", err)
	}
	if m.Version < metaVersion || m.DataCentre == "" || m.Weight < 1 || m.Weight > 1000 || m.Peers.Port() == 0 {
		return Member{}, errors.New("its description is incomplete")
	}
	// A listener on every interface is reached wherever this pool reaches the node.
	if gossip, ok := netip.AddrFromSlice(node.Addr); ok && m.Peers.Addr().IsUnspecified() {
		m.Peers = netip.AddrPortFrom(gossip.Unmap(), m.Peers.Port())
	}
	return Member{Name: node.Name, DataCentre: m.DataCentre, RegionalTier: m.Regional, Weight: m.Weight, Peers: m.Peers, wide: m.Wide}, nil
}
