package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const reuseTarget = 99.9

// measureReuse loads a node that has three origins and checks their health. One turn comes first, and fills the pool.
func measureReuse(r *report.Report, rounds int, traffic servers.Load) error {
	lab, err := servers.NewLab(bodySize)
	if err != nil {
		return err
	}
	defer lab.Close()
	var origins string
	for _, name := range []string{"first", "second", "third"} {
		origin, err := lab.StartNginx(name, "1", func(address string) string {
			return fmt.Sprintf(originServer, address, strings.Repeat("a", bodySize))
		})
		if err != nil {
			return err
		}
		origins += `{url: "http://` + origin.Address + `"}, `
	}
	node, err := lab.StartEdgeNode("pool", `{version: 1, sites: [{name: bench, hosts: ["*"], origins: [`+origins+`], health_check: {path: /, interval: 1s}}]}`)
	if err != nil {
		return err
	}
	var counts [2]originConnections
	for i, length := range []time.Duration{traffic.Duration, time.Duration(rounds) * traffic.Duration} {
		traffic.Duration = length
		if _, err := lab.Turn(node, traffic)(); err != nil {
			return err
		}
		if counts[i], err = originConnectionsOf(lab, node); err != nil {
			return err
		}
	}
	opened, reused := counts[1].Opened-counts[0].Opened, counts[1].Reused-counts[0].Reused
	if opened+reused == 0 {
		return errors.New("the node's status counts no request to an origin")
	}
	r.Section("Three origins under steady load")
	r.Figure("requests to origins", opened+reused, "")
	r.Figure("new connections", opened, "")
	r.AtLeast("requests that reuse a connection", 100*reused/(opened+reused), reuseTarget, "%")
	return nil
}

type originConnections struct{ Opened, Reused float64 }

func originConnectionsOf(lab *servers.Lab, node *servers.Server) (originConnections, error) {
	var status struct {
		Connections originConnections `json:"origin_connections"`
	}
	err := readStatus(lab, node, &status)
	return status.Connections, err
}

func readStatus[T any](lab *servers.Lab, node *servers.Server, status *T) error {
	output, err := exec.Command(filepath.Join(lab.Dir, "edge-node"), "status", "--json", "--data-dir", filepath.Join(lab.Dir, node.Name+".data")).Output()
	if err == nil {
		err = json.Unmarshal(output, status)
	}
	if err != nil {
		return fmt.Errorf("reading the status of %s: %w", node.Name, err)
	}
	return nil
}
