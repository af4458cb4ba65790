package main

import (
	"net/http"
	"os"
	"os/exec"

	corazahttp "github.com/corazawaf/coraza/v3/http"

	"github.com/foreshore-go/foreshore/bench/internal/peer"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

// startCoraza runs this program again, as serveCoraza.
func startCoraza(lab *servers.Lab) (*servers.Server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return lab.Start("coraza", func(address string) (*exec.Cmd, error) { return exec.Command(self, "-coraza", address), nil })
}

// serveCoraza is net/http with the OWASP rules and nothing else: it answers from memory, and inspects no response.
func serveCoraza(address string) error {
	firewall, err := peer.NewForRequests()
	if err != nil {
		return err
	}
	body := []byte(newBody())
	return http.ListenAndServe(address, corazahttp.WrapHandler(firewall, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = w.Write(body) // the client checks what it gets
	})))
}
