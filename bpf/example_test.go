package bpf_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/cilium/ebpf"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/packet"
)

// This waits for the first UDP datagram on an interface, and drops nothing. It needs root.
func Example() {
	chain, err := bpf.Attach(os.Getenv("INTERFACE"), bpf.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer chain.Close()

	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	err = chain.Sample(ctx, func(batch []bpf.Sample) {
		for _, sample := range batch {
			if h := sample.Header; h.Protocol == packet.UDP && ctx.Err() == nil {
				fmt.Println(h.Src, "sent a datagram to port", h.DstPort)
				stop()
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
}

// A program of your own sees what the filter passes, and goes on running after this process ends.
func ExampleChain_SetStage() {
	chain, err := bpf.Attach("eth0", bpf.Options{PinPath: "/sys/fs/bpf/edge-eth0"})
	if err != nil {
		log.Fatal(err)
	}
	defer chain.Close()

	spec, err := ebpf.LoadCollectionSpec("accounting.o")
	if err != nil {
		log.Fatal(err)
	}
	objects, err := chain.Load(spec)
	if err != nil {
		log.Fatal(err)
	}
	defer objects.Close()
	if err := chain.SetStage(bpf.AfterFilter, objects.Programs["account"]); err != nil {
		log.Fatal(err)
	}
}
