package workers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/confine"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// The values of childVariable.
const (
	withNamespaces    = "namespaces"
	withoutNamespaces = "plain"
)

const startTimeout = 30 * time.Second

// A process is a child that has confined itself and said hello.
type process struct {
	cmd     *exec.Cmd
	in      *wire.Reader
	out     *wire.Writer
	stderr  firstBytes
	missing []string // from its confinement
}

func startProcess(namespaces bool) (*process, error) {
	cmd, err := confine.Command(namespaces)
	if err != nil {
		return nil, err
	}
	mode := withoutNamespaces
	if namespaces {
		mode = withNamespaces
	}
	// Nothing of this program's environment, which may hold its secrets. Two threads at least, so
	// that the watchdog runs beside a script.
	cmd.Env = []string{childVariable + "=" + mode, "TZ=UTC", "GOMAXPROCS=" + strconv.Itoa(max(runtime.GOMAXPROCS(0), 2))}
	cmd.Args = []string{os.Args[0], "(workers sandbox)"}
	p := &process{cmd: cmd}
	cmd.Stderr = &p.stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.in, p.out = wire.NewReader(stdout, wire.MaxUpward), wire.NewWriter(stdin)
	defer time.AfterFunc(startTimeout, p.kill).Stop()
	if err := p.readHello(); err != nil {
		return nil, fmt.Errorf("the sandbox did not say hello: %w (%s)", err, p.stop())
	}
	return p, nil
}

// startAnother starts a sandbox that is confined as well as the first.
func (rt *Runtime) startAnother() (*process, error) {
	p, err := startProcess(rt.namespaces)
	if err == nil && rt.confined && len(p.missing) > 0 {
		p.stop()
		return nil, fmt.Errorf("it could not be confined: %s", strings.Join(p.missing, "; "))
	}
	return p, err
}

func (p *process) readHello() error {
	if err := p.in.SkipToGreeting(); err != nil {
		return err
	}
	m, err := p.in.Next()
	if err != nil {
		return err
	}
	if m.Kind != wire.Hello {
		return errors.New("it sent something else")
	}
	p.missing = m.Texts
	return nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // it may have ended already

// stop ends the process, and returns its exit status and last words.
func (p *process) stop() string {
	p.kill()
	_ = p.cmd.Wait() // ProcessState says it
	return strings.TrimSpace(p.cmd.ProcessState.String() + " " + string(p.stderr))
}

// firstBytes keeps the start of what is written to it, which is where Go says why it crashed.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 1024-len(*b))]...)
	return len(p), nil
}
