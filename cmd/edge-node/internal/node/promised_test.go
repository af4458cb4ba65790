package node

import (
	"reflect"
	"slices"
	"testing"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/quicroute"
	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

// An upgrade hands these from one release to another.
func TestPromisedLoans(t *testing.T) {
	promised.Check(t, "edge-node.handover", slices.Concat(
		promised.JSONKeys(identityLoan+" ", reflect.TypeFor[datadir.Bequest]()),
		promised.JSONKeys(gossipLoan+" ", reflect.TypeFor[cluster.Handover]()),
		promised.JSONKeys(balancingLoan+" ", reflect.TypeFor[balancing.Handover]()),
		promised.JSONKeys("packets ", reflect.TypeFor[packetsState]()),
		promised.JSONKeys("quic ", reflect.TypeFor[[]quicroute.Handshake]()),
	))
}
