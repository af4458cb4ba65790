package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/foreshore-go/foreshore/bench/internal/servers"
	"github.com/foreshore-go/foreshore/workers"
)

// firstSocket is the descriptor that the first script is served on.
const firstSocket = 3

// A side has a command that serves script files, which are in the lab's directory.
type side struct {
	name    string
	command func(lab *servers.Lab, files []string) (*exec.Cmd, error)
}

var (
	peer = side{"workerd", workerdCommand}
	ours = side{"workers", func(_ *servers.Lab, files []string) (*exec.Cmd, error) {
		self, err := os.Executable()
		return exec.Command(self, append([]string{"-serve"}, files...)...), err
	}}
)

const workerdConfig = `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (services = [(name = "internet", network = (allow = [])), %s], sockets = [%s]);
`

func workerdCommand(lab *servers.Lab, files []string) (*exec.Cmd, error) {
	program, err := exec.LookPath("workerd")
	if err != nil {
		return nil, fmt.Errorf("install workerd from npm: %w", err)
	}
	cmd := exec.Command(program, "serve", "config.capnp")
	var services, sockets strings.Builder
	for i, file := range files {
		fmt.Fprintf(&services, `(name = %[1]q, worker = (modules = [(name = "worker.js", esModule = embed %[1]q)], compatibilityDate = "2026-01-01")),`+"\n", file)
		fmt.Fprintf(&sockets, "(name = %[1]q, service = %[1]q, http = ()),\n", file)
		cmd.Args = append(cmd.Args, fmt.Sprintf("--socket-fd=%s=%d", file, firstSocket+i))
	}
	_, err = lab.Write("config.capnp", fmt.Sprintf(workerdConfig, &services, &sockets))
	return cmd, err
}

// serveScripts loads one script after another, as workerd does.
func serveScripts(files []string) error {
	runtime, err := workers.New(workers.Options{MemoryBytes: 16 << 30, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err != nil {
		return err
	}
	defer runtime.Close()
	failed := make(chan error)
	for i, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		worker, err := runtime.Load(context.Background(), workers.Script{Name: file, Source: source})
		if err != nil {
			return err
		}
		socket := os.NewFile(uintptr(firstSocket+i), file)
		listener, err := net.FileListener(socket)
		socket.Close()
		if err != nil {
			return err
		}
		go func() { failed <- http.Serve(listener, worker.Handler(nil)) }()
	}
	return <-failed
}
