package testlab

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// BIRDOptions shape the router's side of its BGP sessions.
type BIRDOptions struct {
	// Port is 179 by default.
	Port uint16
	// Password signs the sessions with TCP MD5.
	Password string
	// Internal expects neighbours in the router's own AS. By default they may be in any other.
	Internal bool
}

// BIRD is a real BIRD 2 in a DataCentre's router. It waits for any server to dial either address, takes
// routes of both families on each session, and merges equal ones into the kernel's multipath routes.
// It keeps a neighbour's routes through a graceful restart, and offers it the clients' prefixes.
type BIRD struct {
	IPv4, IPv6 netip.AddrPort
	AS         uint32

	socket string
	daemon *daemon
}

// The scan wakes BIRD 2.0, which otherwise sleeps for three seconds before it removes routes that have timed out.
const birdCommon = `log stderr all;
router id %s;
protocol device { scan time 1; }
protocol kernel { merge paths on limit 255; ipv4 { import none; export where source = RTS_BGP; }; }
protocol kernel { merge paths on limit 255; ipv6 { import none; export where source = RTS_BGP; }; }
protocol static { ipv4; route %s unreachable; }
protocol static { ipv6; route %s unreachable; }
`

const birdListener = `protocol bgp lan%[1]d {
	local %[2]s port %[3]d as %[4]d;
	neighbor range %[5]s %[6]s;
	dynamic name "ipv%[1]d_";
	direct;
	passive;
	graceful restart aware;
	error wait time 0, 0;
	debug { states, events };
	ipv4 { import all; export where source = RTS_STATIC; };
	ipv6 { import all; export where source = RTS_STATIC; };
	%[7]s
}
`

// StartBIRD keeps its files in dir, and returns once it listens. It is in Debian's bird2.
func (dc *DataCentre) StartBIRD(dir string, opts BIRDOptions) (*BIRD, error) {
	port := cmp.Or(opts.Port, 179)
	b := &BIRD{
		IPv4: netip.AddrPortFrom(dc.Router.IPv4, port), IPv6: netip.AddrPortFrom(dc.Router.IPv6, port),
		AS: 64512, socket: filepath.Join(dir, "bird.ctl"),
	}
	kind, password := "external", ""
	if opts.Internal {
		kind = "internal"
	}
	if strings.ContainsAny(opts.Password, "\"\n") {
		return nil, errors.New("a password for BIRD cannot hold a quotation mark or a line break")
	} else if opts.Password != "" {
		password = `password "` + opts.Password + `";`
	}
	config := fmt.Appendf(nil, birdCommon, dc.Router.IPv4, dc.clientLAN[0], dc.clientLAN[1])
	config = fmt.Appendf(config, birdListener, 4, dc.Router.IPv4, port, b.AS, dc.serverLAN[0], kind, password)
	config = fmt.Appendf(config, birdListener, 6, dc.Router.IPv6, port, b.AS, dc.serverLAN[1], kind, password)
	file := filepath.Join(dir, "bird.conf")
	err := os.WriteFile(file, config, 0o600)
	if err == nil {
		b.daemon, err = dc.startDaemon(dir, b.listening, "bird", "-f", "-c", file, "-s", b.socket)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// RequireBIRD starts BIRD, or skips the test if it is not installed.
func (dc *DataCentre) RequireBIRD(t TB, dir string, opts BIRDOptions) *BIRD {
	t.Helper()
	Program(t, "bird")
	b, err := dc.StartBIRD(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *BIRD) listening() bool {
	protocols, _ := b.Command("show protocols")
	return strings.Count(protocols, "Passive") >= 2
}

// Command returns what birdc prints for a command such as "show route all".
func (b *BIRD) Command(command string) (string, error) {
	birdc, err := FindProgram("birdc")
	if err != nil {
		return "", err
	}
	output, err := exec.Command(birdc, "-s", b.socket, command).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("birdc %s: %w: %s", command, err, output)
	}
	return string(output), nil
}

// Log returns all that it has logged, which includes each session's changes of state.
func (b *BIRD) Log() string { return b.daemon.output() }

// Kill gives it no time to tidy up, so its routes stay in the kernel.
func (b *BIRD) Kill() { b.daemon.kill() }

// Start starts it again after Kill.
func (b *BIRD) Start() error { return b.daemon.start() }
