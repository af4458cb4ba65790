// Command daisychain makes this machine one of the balancers in front of a TCP service of your own.
// Run it as root on each server, with the same secret in the environment:
//
//	SECRET=… daisychain -interface eth0 -id 1 -address 10.0.0.1 -vips 203.0.113.0/24 -etcd http://127.0.0.1:2379
//
// Each server must accept the VIPs, and its link needs room for the tunnel:
//
//	ip route add local 203.0.113.0/24 dev lo
//	ip link set eth0 mtu 1548
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/conductor/etcdstore"
)

func main() {
	var (
		self  forwarding.Server
		vips  netip.Prefix
		iface = flag.String("interface", "", "where packets arrive")
		id    = flag.Uint("id", 1, "this server's ID")
		port  = flag.Uint("port", 443, "the service's port")
		etcd  = flag.String("etcd", "http://127.0.0.1:2379", "etcd's URL")
	)
	flag.TextVar(&self.Addr, "address", netip.Addr{}, "this server's own address")
	flag.TextVar(&vips, "vips", netip.Prefix{}, "the addresses that clients use")
	flag.Parse()
	self.ID = forwarding.ServerID(*id)
	set := forwarding.TrafficSet{Name: "web", Mode: forwarding.TCP, VIPs: []netip.Prefix{vips}, Ports: []forwarding.PortRange{{First: uint16(*port)}}}

	chain := must(bpf.Attach(*iface, bpf.Options{Balanced: true}))
	defer chain.Close()
	forwarder := must(forwarding.New(forwarding.Options{Chain: chain, Self: self, Secrets: [][]byte{[]byte(os.Getenv("SECRET"))}}))
	redirector := must(daisychain.Attach(daisychain.Options{Chain: chain}))
	defer redirector.Detach() //nolint:errcheck // the process is ending

	store := must(etcdstore.New(etcdstore.Options{Client: must(clientv3.NewFromURL(*etcd))}))
	agent := must(conductor.NewAgent(conductor.AgentOptions{
		Store: store, Self: self, Sets: []forwarding.TrafficSet{set}, Apply: forwarder.Set, Count: redirector.Count, Logger: slog.Default(),
		Route: func(isRoutable bool) { log.Println("the router should send packets here:", isRoutable) },
	}))
	candidate := must(conductor.New(conductor.Options{Store: store, Name: self.Addr.String(), Logger: slog.Default()}))

	ctx, stop := context.WithCancel(context.Background())
	go candidate.Run(ctx)
	go func() {
		drainOnInterrupt(agent)
		stop()
	}()
	agent.Run(ctx)

	leaving, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := agent.Leave(leaving); err != nil {
		log.Println("the others will take a while to notice:", err)
	}
}

// drainOnInterrupt returns once no connection needs this server, or at the second interrupt.
func drainOnInterrupt(agent *conductor.Agent) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	<-interrupts
	log.Println("draining, which takes two minutes or more: interrupt again to stop now")
	agent.SetDraining(true)
	for !agent.Status().Released {
		select {
		case <-interrupts:
			return
		case <-time.After(time.Second):
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
