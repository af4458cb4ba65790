package balancing

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
)

const (
	setupFormat = 1
	guePort     = 6080 // the forwarder's default
	// A node repeats its setup every setupIntervals, and one that has missed setupsMissed turns is forgotten.
	setupIntervals, setupsMissed = 10, 3
)

// A setup is what all the balancers of a data centre must have alike. One that lacks a VIP or a port loses
// its share of that traffic, and nothing else would show why.
type setup struct {
	Format      uint8
	Server      forwarding.ServerID
	TunnelPort  uint16
	VIPs, Ports [8]byte // hashes
}

func setupOf(opts *Options) setup {
	var vips, ports []string
	for _, prefix := range opts.Config.VIPs {
		vips = append(vips, prefix.Masked().String())
	}
	for mode, numbers := range opts.Ports {
		for _, port := range numbers {
			ports = append(ports, fmt.Sprintf("%v/%d", mode, port))
		}
	}
	return setup{setupFormat, opts.Config.Self.ID, cmp.Or(opts.Config.TunnelPort, guePort), hashSet(vips), hashSet(ports)}
}

func hashSet(items []string) [8]byte {
	slices.Sort(items)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(items), " ")))
	return [8]byte(sum[:])
}

// message ends with the node's name.
func (s setup) message(name string) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, s) // it has a fixed size
	return append(data, name...)
}

func (s setup) differences(other setup) (keys []string) {
	if s.VIPs != other.VIPs {
		keys = append(keys, "VIPs")
	}
	if s.Ports != other.Ports {
		keys = append(keys, "ports")
	}
	if s.TunnelPort != other.TunnelPort {
		keys = append(keys, "tunnel_port")
	}
	return keys
}

// comparison follows the other nodes' setups. It is safe for concurrent use.
type comparison struct {
	own setup

	mu        sync.Mutex
	differing map[forwarding.ServerID]difference
}

type difference struct {
	text  string
	until time.Time
}

// hear returns a difference if it is news.
func (c *comparison) hear(message []byte, now time.Time, keep time.Duration) (news string) {
	var other setup
	size, err := binary.Decode(message, binary.BigEndian, &other)
	if err != nil || other.Format != setupFormat {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	keys, known := c.own.differences(other), c.differing[other.Server]
	if delete(c.differing, other.Server); keys == nil {
		return ""
	}
	text := fmt.Sprintf("node %s differs from this one in its %s", message[size:], strings.Join(keys, " and "))
	if c.differing[other.Server] = (difference{text, now.Add(keep)}); known.text == text && now.Before(known.until) {
		return ""
	}
	return text
}

func (c *comparison) list(now time.Time) (texts []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.differing, func(_ forwarding.ServerID, d difference) bool { return !now.Before(d.until) })
	for _, d := range c.differing {
		texts = append(texts, d.text)
	}
	slices.Sort(texts)
	return texts
}

func newComparison(opts *Options) *comparison {
	return &comparison{own: setupOf(opts), differing: map[forwarding.ServerID]difference{}}
}

// HearSetup takes another node's message about its VIPs and ports.
func (b *Balancer) HearSetup(message []byte) {
	if news := b.setups.hear(message, time.Now(), setupsMissed*setupIntervals*b.interval()); news != "" {
		b.opts.Logger.Warn("traffic that only some nodes balance is partly lost", "cause", news)
	}
}
