package testlab

import (
	"context"
	"net"
	"time"
)

// Flood sends frames from next to the edge at a steady rate, until ctx ends or duration has
// passed, and returns how many it sent. next appends a frame to the buffer it is given.
func (n *Network) Flood(ctx context.Context, perSecond int, duration time.Duration, next func([]byte) []byte) (int, error) {
	return flood(ctx, n.Outside, n.Edge.MAC, perSecond, duration, next)
}

// Flood is Network.Flood from the clients to the router.
func (dc *DataCentre) Flood(ctx context.Context, perSecond int, duration time.Duration, next func([]byte) []byte) (int, error) {
	return flood(ctx, dc.Clients, dc.clientLAN.host(routerID).MAC, perSecond, duration, next)
}

func flood(ctx context.Context, from *Host, to net.HardwareAddr, perSecond int, duration time.Duration, next func([]byte) []byte) (int, error) {
	wire, err := from.OpenWire()
	if err != nil {
		return 0, err
	}
	defer wire.Close()
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()

	var frame []byte
	sent := 0
	for start := time.Now(); ctx.Err() == nil; <-ticker.C {
		// After a stall, catch up in short bursts, which the link has room for.
		due := min(int(time.Since(start).Seconds()*float64(perSecond)), sent+perSecond/100+1)
		for ; sent < due; sent++ {
			frame = next(frame[:0])
			copy(frame, to)
			if err := wire.Send(frame); err != nil {
				return sent, err
			}
		}
	}
	return sent, nil
}
