package cluster

import (
	"encoding/hex"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

func TestRollV1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts with the year 2000
		dir, err := datadir.Open(t.TempDir())
		require.NoError(t, err)
		defer dir.Close()
		require.NoError(t, dir.WriteFile("members.json", []byte(`{"version":1,"gone":{"here":"0001-01-01T00:00:00Z","away":"1999-12-31T23:50:00Z"}}`)))
		var c Cluster
		require.NoError(t, c.roll.load(dir))
		assert.Equal(t, map[string]string{"here": "it has been away for 0s", "away": "it has been away for 10m0s"}, c.Absent())

		require.NoError(t, dir.WriteFile("members.json", []byte(`{"version":2,"gone":[]}`)))
		assert.ErrorContains(t, c.roll.load(dir), "version 2, and this release reads 1")
	})
}

func TestBulletinV1(t *testing.T) {
	assert.Equal(t, []Topic{1, 2, 3, 4, 5}, []Topic{FloodFinding, NewRoot, RateCounts, TableSerial, BalancerSetup})
	from := &bulletins{self: 0xab}
	assert.Equal(t, "8003"+"00000000000000ab"+"0000000000000001"+"0000000001020304"+"6869",
		hex.EncodeToString(from.write(time.Unix(0x01020304, 0), RateCounts, []byte("hi"))))
}
