package bpf_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

func TestTheExampleRuns(t *testing.T) {
	network := testlab.RequireNetwork(t)
	conn, err := network.Outside.ListenUDP(netip.AddrPortFrom(network.Outside.IPv4, 0))
	require.NoError(t, err)
	defer conn.Close()
	go func() {
		for range 600 {
			if _, err := conn.WriteToUDPAddrPort([]byte("hello"), netip.AddrPortFrom(network.Edge.IPv4, 4000)); err != nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	}()
	t.Setenv("INTERFACE", testlab.Interface)
	printed := testlab.Printed(t, func() { assert.NoError(t, network.Edge.Do(func() error { Example(); return nil })) })
	assert.Equal(t, "192.0.2.2 sent a datagram to port 4000\n", printed)
}
