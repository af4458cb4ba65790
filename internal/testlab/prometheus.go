package testlab

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// RequirePrometheus starts a real Prometheus on loopback, with its files in dir, or skips the test.
// history is the samples that it holds, in the OpenMetrics format.
func RequirePrometheus(t TB, dir, history string) (url string, stop func()) {
	t.Helper()
	server, tool := Program(t, "prometheus"), Program(t, "promtool")
	samples, config, data := filepath.Join(dir, "samples"), filepath.Join(dir, "config.yml"), filepath.Join(dir, "data")
	if err := errors.Join(os.WriteFile(samples, []byte(history+"# EOF\n"), 0o600), os.WriteFile(config, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(tool, "tsdb", "create-blocks-from", "openmetrics", samples, data).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	address := LastingAddress(t).String()
	url = "http://" + address
	cmd := exec.Command(server, "--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", address)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(stop)
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for range 600 {
		if response, err := client.Get(url + "/-/ready"); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return url, stop
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatal("Prometheus did not become ready")
	return "", nil
}
