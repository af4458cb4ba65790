package balancing

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/quicid"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/balancetest"
)

const (
	roleVariable = "FORESHORE_TEST_BALANCER"
	echoPort     = 7
	// A message starts with its length in two bytes. The answer is the server's ID and its wish, then the message.
	stay, leave = 0, 1
	maxMessage  = 4000
	greetingLen = 8
)

// role is what a child of the test binary is to be: a server, or with no Self, only a conductor.
type role struct {
	Name, Etcd, File string
	Self             forwarding.Server
	VIPs             netip.Prefix
	Router           anycast.Neighbour
	Delay            time.Duration
	HasNoSecondHop   bool
}

func TestMain(m *testing.M) {
	text, isChild := os.LookupEnv(roleVariable)
	if !isChild {
		os.Exit(m.Run())
	}
	var r role
	err := json.Unmarshal([]byte(text), &r)
	if err == nil {
		err = r.play()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (r role) play() error {
	var wish atomic.Uint32
	opts := Options{
		Name: r.Name, DataCentre: "lab", File: r.File, Secrets: balancetest.Secrets(), QUICSecrets: balancetest.Secrets(),
		Ports: Ports{forwarding.TCP: {echoPort}, forwarding.QUIC: {echoPort}},
		Config: config.Balancing{
			Self: r.Self, VIPs: []netip.Prefix{r.VIPs}, Buckets: 1024, NeverConducts: true, Etcd: config.Etcd{Endpoints: []string{r.Etcd}},
			Planner: forwarding.PlannerOptions{EvictAfter: 4 * time.Second, CookieLife: time.Second}, DeadAfter: time.Hour,
			BGP: &anycast.Options{
				AS: 65001, RouterID: netip.AddrFrom4([4]byte{10, 0, 0, byte(r.Self.ID)}), Neighbours: []anycast.Neighbour{r.Router},
				Prefixes: []netip.Prefix{r.VIPs}, HoldTime: time.Minute,
			},
		},
		Health:          func() (conductor.Health, map[string]conductor.Health) { return conductor.Healthy, nil },
		Dismiss:         func(bool) {},
		HasPredecessors: func() bool { return false },
		Announce:        func([]byte) {},
		AnnounceSetup:   func([]byte) {},
		Inherit:         func() (Handover, bool, error) { return Handover{}, false, nil },
		Logger:          slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})).With("child", r.Name),
		beforeApply: func(sets []forwarding.TrafficSet) {
			time.Sleep(r.Delay)
			for i := 0; r.HasNoSecondHop && i < len(sets); i++ {
				table := sets[i].Table
				sets[i].Table = balancetest.Rewrite(table, func(i int) forwarding.Bucket { return forwarding.Bucket{First: table.Bucket(i).First} })
			}
		},
	}
	if r.Self.ID == 0 {
		b := &Balancer{opts: opts}
		err := b.connect()
		if err == nil {
			b.conductor.Run(context.Background())
		}
		return err
	}
	var err error
	if opts.Chain, err = bpf.Attach(testlab.Interface, bpf.Options{Balanced: true}); err != nil {
		return err
	}
	defer opts.Chain.Close()
	b, err := Start(opts)
	if err != nil {
		return err
	}
	defer b.Close()
	answer := func(stream io.ReadWriteCloser) {
		defer stream.Close()
		echo(stream, byte(r.Self.ID), &wish)
	}
	if err := errors.Join(serveTCP(answer), serveQUIC(b, answer)); err != nil {
		return err
	}
	b.Serve()
	err = obey(b, &wish)
	b.Withdraw(context.Background())
	return err
}

// obey answers each line of its input with the balancer's state.
func obey(b *Balancer, wish *atomic.Uint32) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var weight float64
		switch command := lines.Text(); command {
		case "drain", "undo":
			b.Drain(command == "drain")
		case "dismiss":
			wish.Store(leave)
		}
		if _, err := fmt.Sscanf(lines.Text(), "weight %g", &weight); err == nil {
			if err := b.agent.Load().SetWeight(weight); err != nil {
				return err
			}
		}
		if err := json.NewEncoder(os.Stdout).Encode(b.Stats()); err != nil {
			return err
		}
	}
	return nil
}

// echo returns when the client closes, or sends an empty message to have the server close first.
func echo(stream io.ReadWriter, id byte, wish *atomic.Uint32) {
	for buffer := make([]byte, 2+maxMessage); ; {
		_, err := io.ReadFull(stream, buffer[:2])
		length := min(int(buffer[0])<<8|int(buffer[1]), maxMessage)
		if err != nil || length == 0 {
			return
		}
		if _, err = io.ReadFull(stream, buffer[2:][:length]); err == nil {
			buffer[0], buffer[1] = id, byte(wish.Load())
			_, err = stream.Write(buffer[:2+length])
		}
		if err != nil {
			return
		}
	}
}

func serveTCP(answer func(io.ReadWriteCloser)) error {
	listener, err := net.Listen("tcp", fmt.Sprint(":", echoPort))
	go func() {
		for err == nil {
			if conn, err := listener.Accept(); err == nil {
				go func() {
					_, _ = conn.Write(make([]byte, greetingLen)) // the client checks
					answer(conn)
				}()
			}
		}
	}()
	return err
}

func serveQUIC(b *Balancer, answer func(io.ReadWriteCloser)) error {
	ids, idsErr := quicid.New(quicid.Options{Secrets: b.opts.QUICSecrets, Owner: quicid.Owner{Server: uint16(b.opts.Config.Self.ID)}})
	socket, socketErr := net.ListenUDP("udp", &net.UDPAddr{Port: echoPort})
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err := errors.Join(idsErr, socketErr, err); err != nil {
		return err
	}
	raw, _ := socket.SyscallConn()
	security := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, NextProtos: []string{"echo"}}
	if err := anycast.AllowLocalSources(raw); err != nil {
		return err
	}
	listener, err := (&quic.Transport{Conn: socket, ConnectionIDGenerator: ids}).Listen(security, nil)
	go func() {
		for err == nil {
			conn, err := listener.Accept(context.Background())
			if err != nil {
				return
			}
			b.Count(conn)
			go func() {
				if stream, err := conn.AcceptStream(context.Background()); err == nil {
					answer(stream)
				}
			}()
		}
	}()
	return err
}
