package dosd_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/l4drop/dosd"
	"github.com/foreshore-go/foreshore/packet"
)

func Example() {
	chain, err := bpf.Attach("eth0", bpf.Options{PinPath: "/sys/fs/bpf/edge-eth0"})
	if err != nil {
		log.Fatal(err)
	}
	defer chain.Close()
	daemon, err := dosd.New(dosd.Options{
		Chain:        chain,
		Allow:        []netip.Prefix{netip.MustParsePrefix("198.51.100.0/28")},
		OnMitigation: func(m dosd.Mitigation) { log.Println(m.Finding.Fingerprint, "ended:", !m.Ended.IsZero()) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer daemon.Close()
	if err := daemon.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleEvaluator() {
	evaluator, err := dosd.NewEvaluator(dosd.Options{OnMitigation: func(m dosd.Mitigation) {
		fmt.Println(m.Finding.Fingerprint, "withdrawn:", !m.Ended.IsZero())
	}})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	for i := range uint16(50_000) { // one second of pings
		now = now.Add(20 * time.Microsecond)
		evaluator.Evaluate(now, packet.Header{
			Src: netip.AddrFrom4([4]byte{byte(i), byte(i >> 8), 0, 1}), Dst: netip.MustParseAddr("192.0.2.1"),
			Protocol: packet.ICMP, ICMPType: 8, Length: 100 + i%1009,
		}, false)
	}
	evaluator.Advance(now.Add(time.Minute))
	// Output:
	// proto=icmp & dst=192.0.2.1 & icmp_type=8 withdrawn: false
	// proto=icmp & dst=192.0.2.1 & icmp_type=8 withdrawn: true
}
