package testlab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// A daemon is a program that runs in a DataCentre's router.
type daemon struct {
	host    *Host
	command []string
	log     string
	ready   func() bool

	mu      sync.Mutex
	process *os.Process // nil while it is stopped
	exited  chan struct{}
}

// startDaemon returns once ready does. Close kills the daemon.
func (dc *DataCentre) startDaemon(dir string, ready func() bool, program string, args ...string) (*daemon, error) {
	path, err := FindProgram(program)
	if err != nil {
		return nil, err
	}
	d := &daemon{host: dc.Router, command: append([]string{path}, args...), log: filepath.Join(dir, program+".log"), ready: ready}
	dc.mu.Lock()
	dc.daemons = append(dc.daemons, d)
	dc.mu.Unlock()
	return d, d.start()
}

func (d *daemon) start() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil {
		return fmt.Errorf("%s is already running", d.command[0])
	}
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(d.command[0], d.command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if err := d.host.Start(cmd); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the log says more
		close(exited)
	}()
	deadline := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	defer deadline.Stop()
	for !d.ready() {
		select {
		case <-exited:
			return fmt.Errorf("%s did not become ready (%s):\n%s", d.command[0], cmd.ProcessState, d.output())
		case <-time.After(20 * time.Millisecond):
		}
	}
	d.process, d.exited = cmd.Process, exited
	return nil
}

func (d *daemon) kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil {
		_ = d.process.Kill() // it may have died already
		<-d.exited
		d.process = nil
	}
}

func (d *daemon) output() string {
	text, err := os.ReadFile(d.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
