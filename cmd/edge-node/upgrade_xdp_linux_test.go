package main

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
	"github.com/foreshore-go/foreshore/internal/traffic"
	"github.com/foreshore-go/foreshore/packet"
)

// discardFlood keeps to one port, since no rule applies to the management ports.
func discardFlood(length uint16) traffic.Source {
	return traffic.Flood(traffic.Internet4, func(_ traffic.Rand, h *packet.Header) { h.DstPort, h.Length = 9, length })
}

func TestNoFloodPacketPassesDuringUpgrades(t *testing.T) {
	const ownRule = "rules: [{id: own, match: proto=udp & length=600, action: drop}]"
	for _, name := range []string{"not pinned", "pinned"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			pin := ""
			if name == "pinned" {
				pin = "pin_path: " + testlab.RequireBPFFS(t) + "/edge, "
			}
			first := exec.Command("edge-node", l.serveArgs("{"+pin+ownRule+"}")...)
			first.Dir, first.Stderr = l.dir, t.Output()
			inOwnGroup(t, first, l.Edge.Start)
			l.await("the node to serve", func() bool {
				_, err := control.FetchStatus(t.Context(), l.path("state"))
				return err == nil
			})
			crowd := visitor.StartCrowd(t.Context(), l.Outside, page, page4, page6)
			l.await("a baseline", func() bool { return l.packets().NormalRate > 0 })
			stopFound := l.flood(discardFlood(1240))
			dropsMore := func(counter func() uint64) {
				t.Helper()
				before := counter()
				l.await("more of the flood", func() bool { return counter() > before+5000 })
			}
			l.await("a rule", func() bool { return len(l.packets().Floods) > 0 })
			found := func() uint64 { return l.packets().Floods[0].Dropped }
			dropsMore(found)
			stopOwn := l.flood(discardFlood(600))
			own := func() uint64 { return l.packets().Rules[0].Dropped }
			dropsMore(own)
			passed := l.strayUDP()

			for range 3 {
				l.mustRun(l.Edge, "edge-node", "upgrade", "--data-dir", "state")
				dropsMore(found)
			}
			writeProgram(t, l.path("never-ready"), neverReady)
			assert.Empty(t, crowd.Stop()) // before a successor is killed with its connections
			failLate(t, l.path("state"), l.path("never-ready"), func() { dropsMore(own) })
			dropsMore(own) // so the rules that count here are in the kernel again
			dropsMore(func() uint64 { return l.packets().Samples })
			l.await("the first process to exit", func() bool {
				var status syscall.WaitStatus
				pid, _ := syscall.Wait4(first.Process.Pid, &status, syscall.WNOHANG, nil)
				return pid == first.Process.Pid
			})
			dropsMore(found)
			t.Logf("%d flood packets were sent", stopFound()+stopOwn())
			assert.Equal(t, passed, l.strayUDP())
		})
	}
}
