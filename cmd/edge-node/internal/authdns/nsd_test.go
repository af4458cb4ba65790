//go:build unix

package authdns

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns/zone"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

const nsdConfig = `server:
  ip-address: ADDRESS
  username: ""
  database: ""
  pidfile: ""
  zonesdir: "DIR"
  zonelistfile: "DIR/list"
  xfrdfile: ""
  xfrdir: "DIR"
  xfrd-reload-timeout: 0
  minimal-responses: yes
  rrl-ratelimit: 0
  answer-cookie: yes
  cookie-secret: "` + cookieSecret + `"
  cookie-secret-file: "DIR/none"
remote-control:
  control-enable: no
`

const cookieSecret = "000102030405060708090a0b0c0d0e0f"

// peer is a real name server on loopback.
type peer struct {
	t            *testing.T
	dir, address string
}

func newPeer(t *testing.T) *peer {
	dir, err := os.MkdirTemp("", "dns") //nolint:usetesting // a test's own path is too long for Knot's socket
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return &peer{t, dir, testlab.LastingAddress(t).String()}
}

func (p *peer) write(name, text string) string {
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
	return filepath.Join(p.dir, name)
}

func (p *peer) run(config, program string, args ...string) {
	config = strings.NewReplacer("DIR", p.dir, "ADDRESS", strings.Replace(p.address, ":", "@", 1)).Replace(config)
	cmd := exec.Command(testlab.Program(p.t, program), append(args, "-c", p.write("conf", config))...)
	log, err := os.Create(filepath.Join(p.dir, "log"))
	require.NoError(p.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if _ = cmd.Wait(); p.t.Failed() {
			said, _ := os.ReadFile(log.Name())
			p.t.Logf("%s said:\n%s", program, said)
		}
	})
}

func (p *peer) awaitSerial(origin string, serial uint32) {
	require.Eventually(p.t, func() bool {
		reply, err := dns.Exchange(question(origin, dns.TypeSOA), p.address)
		return err == nil && len(reply.Answer) == 1 && reply.Answer[0].(*dns.SOA).Serial == serial
	}, patience, 20*time.Millisecond, "waiting for serial %d of %s", serial, origin)
}

func startNSD(t *testing.T, w *world) *peer {
	p, config := newPeer(t), nsdConfig
	for origin, text := range w.texts {
		config += fmt.Sprintf("zone:\n  name: %s\n  zonefile: %s\n", origin, p.write(origin+"zone", text))
	}
	p.run(config, "nsd", "-d")
	for _, origin := range w.origins {
		p.awaitSerial(origin, 1)
	}
	return p
}

func connect(t *testing.T, network, address string) func(*dns.Msg) *dns.Msg {
	client := dns.Client{Net: network, Timeout: patience}
	conn, err := client.Dial(address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return func(m *dns.Msg) *dns.Msg {
		reply, _, err := client.ExchangeWithConn(m, conn)
		require.NoError(t, err)
		return reply
	}
}

func isSubset(part, whole []dns.RR) bool {
	all := lines(whole)
	return !slices.ContainsFunc(lines(part), func(line string) bool { return !slices.Contains(all, line) })
}

// difference names the way in which docs/dns.md says that two answers may differ, or returns "".
func difference(tw twin, ours, theirs *dns.Msg) string {
	q := ours.Question[0]
	whole := tw.answer(strings.ToLower(q.Name), q.Qtype)
	isWhole := summary(ours) == summary(whole)
	if ours.Rcode != theirs.Rcode || ours.Authoritative != theirs.Authoritative {
		return ""
	}
	sameBody := slices.Equal(lines(whole.Answer), lines(theirs.Answer)) && slices.Equal(lines(whole.Ns), lines(theirs.Ns))
	switch {
	case ours.Truncated && theirs.Truncated && isSubset(theirs.Answer, whole.Answer):
		return "records in a truncated answer"
	case q.Qtype == dns.TypeANY && len(whole.Answer) > 0 && (isWhole || ours.Truncated) && (theirs.Truncated || len(theirs.Answer) > 0):
		return "which set answers ANY"
	case ours.Truncated && sameBody && len(lines(theirs.Extra)) < len(whole.Extra) && isSubset(theirs.Extra, whole.Extra):
		return "glue that does not fit"
	}
	return ""
}

func TestAnswersAreNSDs(t *testing.T) {
	questions := 6000
	if testing.Short() {
		questions = 1000
	}
	w := newWorld(7, 12)
	secret, _ := hex.DecodeString(cookieSecret)
	nsd, s, tw := startNSD(t, w), start(t, Options{Rate: -1, CookieKeys: [][]byte{secret}}, w.zones(t)...), w.twin(t)
	askOurs := map[bool]func(*dns.Msg) *dns.Msg{false: connect(t, "udp", s.Addr()), true: connect(t, "tcp", s.Addr())}
	askTheirs := map[bool]func(*dns.Msg) *dns.Msg{false: connect(t, "udp", nsd.address), true: connect(t, "tcp", nsd.address)}
	kinds, differences := map[string]int{}, map[string]int{}
	for i := range questions {
		m := w.question()
		ours, theirs := askOurs[i%4 == 0](m), askTheirs[i%4 == 0](m)
		require.Equal(t, m.Question, ours.Question, "the question keeps its letter case")
		require.Equal(t, theirs.RecursionDesired, ours.RecursionDesired)
		require.False(t, ours.RecursionAvailable)
		if opt := theirs.IsEdns0(); opt == nil {
			require.Nil(t, ours.IsEdns0())
		} else {
			require.Equal(t, opt.Hdr.String(), ours.IsEdns0().Hdr.String())
		}
		head, _, _ := strings.Cut(summary(ours), "\n")
		if kinds[head]++; summary(ours) == summary(theirs) {
			continue
		}
		known := difference(tw, ours, theirs)
		if differences[known]++; known == "" && differences[known] <= 12 {
			t.Errorf("%v\nours: %.700s\nNSD's: %.700s", &m.Question[0], summary(ours), summary(theirs))
		}
	}
	t.Logf("of %d answers: %v; differences: %v", questions, kinds, differences)
	for _, kind := range []string{"NOERROR aa", "NOERROR", "NXDOMAIN aa", "REFUSED", "NOERROR aa tc"} {
		assert.Positive(t, kinds[kind], kind)
	}

	// In the same second, servers with one secret give the same cookie.
	require.Eventually(t, func() bool {
		m := withCookie(question(w.origins[0], dns.TypeSOA), "0123456789abcdef")
		return cookieOf(askOurs[false](m)) == cookieOf(askTheirs[false](m))
	}, patience, 10*time.Millisecond)
}

// The SOA record has them look again only after two hours, so it takes a NOTIFY to move them.
func TestRealSecondariesFollowTheZone(t *testing.T) {
	const nsd = nsdConfig + `key:
  name: xfr
  algorithm: hmac-sha256
  secret: "%[2]s"
zone:
  name: z0.example
  request-xfr: %[1]s xfr
  allow-notify: 127.0.0.1 xfr
`
	const knot = `server:
  listen: ADDRESS
  rundir: DIR
  udp-workers: 1
  tcp-workers: 1
  background-workers: 1
database:
  storage: DIR
key:
  - id: xfr
    algorithm: hmac-sha256
    secret: %[2]s
remote:
  - id: edge
    address: %[1]s
    key: xfr
acl:
  - id: edge
    key: xfr
    action: notify
zone:
  - domain: z0.example
    storage: DIR
    master: edge
    acl: edge
`
	for program, config := range map[string]string{"nsd": nsd, "knotd": knot} {
		t.Run(program, func(t *testing.T) {
			const origin = "z0.example."
			p, s := newPeer(t), start(t, Options{Edge: zone.Edge{Addresses: []netip.Addr{someClient}, HTTPSPort: 443}})
			text := newWorld(1, 1).texts[origin] + repeated(3000, "host%d A 10.0.0.1") // for several messages
			publish := func(text string) {
				z := parsed(t, origin, text)
				z.Transfers = &Transfers{Key: testKey, Notify: []netip.AddrPort{netip.MustParseAddrPort(p.address)}}
				require.NoError(t, s.Set([]Zone{z}, []string{"www." + origin}))
			}
			publish(text)
			config = fmt.Sprintf(config, strings.Replace(s.Addr(), ":", "@", 1), base64.StdEncoding.EncodeToString(testKey.Secret))
			p.run(config, program, map[string][]string{"nsd": {"-d"}}[program]...)
			p.awaitSerial(origin, 1)
			publish(strings.Replace(text, "admin 1 ", "admin 2 ", 1) + "added TXT new\n")
			p.awaitSerial(origin, 2)
			for name, rrtype := range map[string]uint16{"added.": dns.TypeTXT, "host2999.": dns.TypeA, "www.": dns.TypeHTTPS} {
				copied := lines(ask(t, "udp", p.address, question(name+origin, rrtype)).Answer)
				require.Len(t, copied, 1)
				require.Equal(t, lines(ask(t, "udp", s.Addr(), question(name+origin, rrtype)).Answer), copied)
			}
			require.Eventually(t, func() bool { return s.Stats().Notifies > 0 && s.Stats().Transfers >= 2 }, patience, 10*time.Millisecond)
		})
	}
}
