package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	packetRate = 15_000
	// leastStopped is the share of a flood that must be stopped once every node has a rule.
	leastStopped = 0.99
)

// floodWithPackets aims forged UDP at the port of HTTP/3 in Porto.
func (s *scenario) floodWithPackets(ctx context.Context) (string, error) {
	dc := s.porto
	target, err := s.client(dc, 0).resolve(ctx)
	if err != nil {
		return "", err
	}
	if err := awaitEach(ctx, dc.nodes, "to learn its normal packets", func(st status) bool { return st.Packets.NormalRate > 0 }); err != nil {
		return "", err
	}
	var sent atomic.Uint64
	// The counters are read between bursts, so that they can be compared.
	flood := func(until func(context.Context) error) error {
		flooding, stop := context.WithCancel(ctx)
		var sending sync.WaitGroup
		var err error
		sending.Go(func() {
			_, err = dc.Flood(flooding, packetRate, 3*patience, func(frame []byte) []byte {
				sent.Add(1)
				return appendForgery(frame, target)
			})
		})
		waitErr := until(ctx)
		stop()
		sending.Wait()
		return errors.Join(err, waitErr)
	}
	var rule string
	began := time.Now()
	err = flood(func(ctx context.Context) error {
		return awaitEach(ctx, dc.nodes, "to find the packet flood", func(st status) bool {
			for _, found := range st.Packets.Floods {
				rule = found.Fingerprint
			}
			return len(st.Packets.Floods) > 0
		})
	})
	if err != nil {
		return "", err
	}
	found, drops := time.Since(began), func(st status) uint64 { return st.Packets.Dropped }
	before, beforeErr := total(ctx, dc.nodes, drops)
	sent.Store(0)
	err = flood(s.browse)
	after, afterErr := total(ctx, dc.nodes, drops)
	if err := errors.Join(beforeErr, err, afterErr); err != nil {
		return "", err
	}
	outcome := fmt.Sprintf("found in %.1fs; the kernel then dropped %d of %d by %s", found.Seconds(), after-before, sent.Load(), rule)
	if sent.Load() == 0 || float64(after-before) < leastStopped*float64(sent.Load()) {
		return "", errors.New("too little was stopped: " + outcome)
	}
	return outcome, nil
}

// appendForgery appends a frame with a datagram from a random address of 240.0.0.0/5, which is reserved.
func appendForgery(frame []byte, to netip.Addr) []byte {
	const ethernet, ipSize, length, udp = 14, 20, 700, 17
	frame = append(frame, make([]byte, ethernet+length)...)
	put, ip := binary.BigEndian.PutUint16, frame[len(frame)-length:]
	put(frame[len(frame)-length-2:], 0x0800)
	ip[0], ip[8], ip[9] = 0x45, 64, udp
	put(ip[2:], length)
	binary.BigEndian.PutUint32(ip[12:], 240<<24|rand.Uint32()>>5)
	copy(ip[16:], to.AsSlice())
	var sum uint32
	for i := 0; i < ipSize; i += 2 {
		sum += uint32(binary.BigEndian.Uint16(ip[i:]))
	}
	sum = sum>>16 + sum&0xffff
	put(ip[10:], ^uint16(sum+sum>>16))
	put(ip[ipSize:], uint16(1024+rand.N(60_000)))
	put(ip[ipSize+2:], 443)
	put(ip[ipSize+4:], length-ipSize)
	return frame
}
