package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

// A host is one side, running with its tenants.
type host struct {
	side
	cmd       *exec.Cmd
	addresses []string
	started   time.Time
}

// start does not wait: a request stays in its socket's queue until the tenant can answer.
func (s side) start(lab *servers.Lab, scripts ...string) (*host, error) {
	h := &host{side: s}
	var files []string
	var sockets []*os.File
	for i, script := range scripts {
		files = append(files, fmt.Sprintf("%s-%d.js", s.name, i))
		if _, err := lab.Write(files[i], script); err != nil {
			return nil, err
		}
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		socket, err := listener.File()
		listener.Close()
		if err != nil {
			return nil, err
		}
		defer socket.Close()
		sockets, h.addresses = append(sockets, socket), append(h.addresses, listener.Addr().String())
	}
	var err error
	if h.cmd, err = s.command(lab, files); err != nil {
		return nil, err
	}
	h.cmd.Dir, h.cmd.ExtraFiles, h.cmd.Stderr = lab.Dir, sockets, os.Stderr
	h.started = time.Now()
	return h, h.cmd.Start()
}

func (h *host) stop() {
	_ = h.cmd.Process.Kill() // it may have failed already
	_ = h.cmd.Wait()
}

func (h *host) server(tenant int) *servers.Server {
	return &servers.Server{Name: h.name, Address: h.addresses[tenant], PID: h.cmd.Process.Pid}
}

func (h *host) get(tenant int, target string) (string, error) {
	client := http.Client{Timeout: 5 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + h.addresses[tenant] + target)
	if err != nil {
		return "", fmt.Errorf("%s: %w", h.name, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", h.name, response.Status)
	}
	return string(body), err
}
