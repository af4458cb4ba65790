package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const siteCount, siteRounds = 10_000, 9

// sitesFile gives every site the OWASP rules and a rule of its own. The first has the given one.
func sitesFile(origin, blocked string) string {
	var text strings.Builder
	text.WriteString("version: 1\nnode: {access_log: off}\nsites:\n")
	for i := range siteCount {
		host, path := fmt.Sprintf("site%d.example", i), fmt.Sprint("/private", i)
		if i == 0 {
			host, path = "127.0.0.1", blocked
		}
		fmt.Fprintf(&text, "- {name: site%d, hosts: [%s], origins: [{url: %q}], waf: {crs: {}, rules: [{id: own, action: block, expression: 'http.request.uri.path eq %q'}]}}\n",
			i, host, origin, path)
	}
	return text.String()
}

func measureSites(r *report.Report) error {
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer origin.Close()
	lab, err := servers.NewLab(0)
	if err != nil {
		return err
	}
	defer lab.Close()
	node, err := lab.StartEdgeNode("node", sitesFile(origin.URL, "/0"))
	if err != nil {
		return err
	}
	var inNode, whole []float64
	for round := range siteRounds {
		path := fmt.Sprint("/", round+1)
		file, err := lab.Write("next.yaml", sitesFile(origin.URL, path))
		if err != nil {
			return err
		}
		start := time.Now()
		elapsed, err := timeApply(exec.Command(filepath.Join(lab.Dir, "edge-node"), "apply", file, "--data-dir", filepath.Join(lab.Dir, "node.data")))
		if err != nil {
			return err
		}
		inNode, whole = append(inNode, elapsed.Seconds()*1e3), append(whole, time.Since(start).Seconds()*1e3)
		if err := servers.Fetch(node.Address, path, 0); err == nil || !strings.Contains(err.Error(), "403") {
			return fmt.Errorf("the new rule is not in force: %w", err)
		}
	}
	slices.Sort(inNode)
	slices.Sort(whole)
	r.Section("Changing a rule of one site among 10,000, in edge-node")
	r.Figure("the whole command, which checks all of the file", whole[siteRounds/2], "ms")
	r.Figure("from sending the change until it is complete, at worst", inNode[siteRounds-1], "ms")
	r.AtMost("the same, median", inNode[siteRounds/2], 50, "ms")
	return nil
}

// timeApply measures between the line that the command prints as it sends, and the one that says it is complete.
func timeApply(cmd *exec.Cmd) (elapsed time.Duration, err error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, err
	}
	var sent time.Time
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if line := lines.Text(); strings.HasSuffix(line, "different from the stable version") {
			sent = time.Now()
		} else if strings.HasSuffix(line, " is complete") && !sent.IsZero() {
			elapsed = time.Since(sent)
		}
	}
	_, _ = io.Copy(io.Discard, output)
	if err := cmd.Wait(); err != nil || elapsed == 0 {
		return 0, errors.Join(err, errors.New("apply did not complete: "+complaints.String()))
	}
	return elapsed, nil
}
