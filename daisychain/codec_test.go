package daisychain_test

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/daisychain/internal/twin"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/packet"
)

// pinned is version 1 around an empty UDP datagram. Its tag was computed with OpenSSL's HKDF and
// SipHash. If it changes, servers of two releases drop each other's packets.
const pinned = "04040000" + "0111070002010500" + "a701a62af7d0a1db" + "4500001c0001400040110000c6336407cb007101c350003500080000"

var pinnedHeader = daisychain.Header{To: 7, Next: 258, Protocol: packet.UDP, TransportOffset: 20}

func open(t testing.TB) (*daisychain.Codec, []byte) {
	codec, err := daisychain.NewCodec([][]byte{[]byte("0123456789abcdef")})
	require.NoError(t, err)
	payload, err := hex.DecodeString(pinned)
	require.NoError(t, err)
	return codec, payload
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	codec, payload := open(t)
	header, inner, err := codec.Parse(payload)
	require.NoError(t, err)
	assert.Equal(t, pinnedHeader, header)
	again, err := codec.Append(nil, pinnedHeader, inner)
	require.NoError(t, err)
	assert.Equal(t, payload, again)
	assert.Zero(t, alloctest.Count(func() { _, _, _ = codec.Parse(payload) }))
	_, err = codec.Append(nil, pinnedHeader, inner[:27])
	assert.ErrorIs(t, err, daisychain.ErrMalformed)
}

func TestTheTagCoversTheRouteAndTheFlow(t *testing.T) {
	codec, payload := open(t)
	for i := range payload {
		if inner := i - 20; inner >= 0 && inner < 12 {
			continue
		}
		forged := slices.Clone(payload)
		forged[i] ^= 1
		_, _, err := codec.Parse(forged)
		assert.Error(t, err, "byte %d", i)
	}
}

func TestBadSecretsAreRefused(t *testing.T) {
	for want, secrets := range map[string][][]byte{"no Secrets": nil, "has 5 bytes": {[]byte("short")}, "at most 4": make([][]byte, 5)} {
		_, err := daisychain.NewCodec(secrets)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	codec, payload := open(f)
	f.Add(payload, uint8(packet.ICMP), 20)
	everywhere := []forwarding.TrafficSet{{VIPs: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}}
	var err error
	everywhere[0].Table, err = forwarding.NewTable([]forwarding.Server{{ID: 2, Addr: netip.MustParseAddr("10.0.0.2")}}, forwarding.TableOptions{})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte, protocol uint8, offset int) {
		if header, _, err := codec.Parse(data); err == nil {
			assert.Equal(t, pinnedHeader, header, "a tag was forged")
		}
		sent := daisychain.Header{To: 1, Next: 2, Protocol: packet.Protocol(protocol), TransportOffset: offset}
		payload, err := codec.Append(nil, sent, data)
		if err != nil {
			return
		}
		header, inner, err := codec.Parse(payload)
		require.NoError(t, err)
		assert.Equal(t, sent, header)
		assert.Equal(t, twin.Keep, twin.Decide(1, everywhere, header, inner, func(packet.Protocol, forwarding.Flow, []byte) bool { return true }))
	})
}
