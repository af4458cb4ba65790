package testlab

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"time"
)

// Etcd is a real etcd of one member, on loopback.
type Etcd struct {
	// URL is where clients reach it.
	URL string
	cmd *exec.Cmd
}

// StartEtcd keeps its files in dir, and returns once it is healthy.
func StartEtcd(dir string, flags ...string) (*Etcd, error) {
	var urls [2]string
	for i := range urls {
		address, release, err := reserveAddress()
		if err != nil {
			return nil, err
		}
		defer release() // by then etcd has it
		urls[i] = "http://" + address.String()
	}
	clients, peers := urls[0], urls[1]
	e := &Etcd{URL: clients, cmd: exec.Command("etcd", append([]string{
		"--data-dir", dir, "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default=" + peers,
	}, flags...)...)}
	if err := e.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting etcd, which is in Debian's etcd-server: %w", err)
	}
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for range 300 {
		if response, err := client.Get(clients + "/health"); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return e, nil
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	e.Kill()
	return nil, errors.New("etcd did not become healthy")
}

// Kill gives it no time to tidy up.
func (e *Etcd) Kill() {
	if e.cmd.Process.Kill() == nil {
		_ = e.cmd.Wait() // it reports the signal
	}
}
