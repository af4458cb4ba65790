package main

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
)

// A flow is what the balancers know a connection or a query by.
type flow struct {
	forwarding.Flow
	mode forwarding.Mode
	// serial tells it from every other in the run.
	serial uint32
	opened time.Time
}

// A flowBook picks the clients' ports, so that even a connection that is refused has a known flow.
// Each address goes through its own, which last for the longest soak.
type flowBook struct {
	mu       sync.Mutex
	serial   uint32
	lastPort map[netip.Addr]int
}

func (b *flowBook) open(mode forwarding.Mode, from netip.Addr, to netip.AddrPort) flow {
	const firstPort, ports = 10_000, 20_000 // below the ephemeral ones
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lastPort == nil {
		b.lastPort = map[netip.Addr]int{}
	}
	if _, ok := b.lastPort[from]; !ok {
		b.lastPort[from] = rand.N(ports)
	}
	b.serial++
	b.lastPort[from]++
	source := netip.AddrPortFrom(from, uint16(firstPort+b.lastPort[from]%ports))
	return flow{forwarding.Flow{Src: source, Dst: to}, mode, b.serial, time.Now()}
}
