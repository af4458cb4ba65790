package testlab

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// The keys and the bucket that a Seaweed has.
const (
	S3AccessKey = "test-access-key"
	S3SecretKey = "test-secret-key"
	S3Bucket    = "edge"
)

// Seaweed is a real SeaweedFS that serves S3 on loopback.
type Seaweed struct {
	// URL stays the same across restarts.
	URL string
	// Process is nil while it is stopped.
	Process *os.Process

	t           TB
	dir, master string
	command     []string
}

// RequireSeaweed starts one that lasts as long as the test, with its files in dir, or skips the test.
func RequireSeaweed(t TB, dir string) *Seaweed {
	t.Helper()
	s := &Seaweed{t: t, dir: dir, command: []string{
		Program(t, "weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64",
		"-master.peers=none", "-volume.max=32", "-volume.minFreeSpace=0", "-s3", "-s3.port.iceberg=0", "-s3.config=s3.json",
	}}
	urls := map[string]string{}
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{"port", "port.grpc"} {
			address := LastingAddress(t)
			urls[service+"."+flag] = "http://" + address.String()
			s.command = append(s.command, fmt.Sprintf("-%s.%s=%d", service, flag, address.Port()))
		}
	}
	s.master, s.URL = urls["master.port"], urls["s3.port"]
	s.check(os.WriteFile(filepath.Join(dir, "s3.json"), fmt.Appendf(nil, `{"identities": [
		{"name": "edge", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`,
		S3AccessKey, S3SecretKey), 0o600))
	t.Cleanup(s.Kill)
	s.Start()
	// A bucket is a folder of the filer's.
	s.await(http.MethodPost, urls["filer.port"]+"/buckets/"+S3Bucket+"/", http.StatusCreated)
	return s
}

// Start starts it again after Kill.
func (s *Seaweed) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Dir, cmd.Stderr = s.dir, log
	s.check(cmd.Start())
	s.Process = cmd.Process
	s.await(http.MethodGet, s.master+"/dir/assign", http.StatusOK) // or the first write would hang for a while
	s.await(http.MethodGet, s.URL+"/status", http.StatusOK)
}

// Kill gives it no time to tidy up.
func (s *Seaweed) Kill() {
	if s.Process != nil && s.Process.Kill() == nil {
		_, _ = s.Process.Wait()
	}
	s.Process = nil
}

func (s *Seaweed) await(method, url string, status int) {
	s.t.Helper()
	request, err := http.NewRequest(method, url, nil)
	s.check(err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if response, err := client.Do(request); err == nil {
			if response.Body.Close(); response.StatusCode == status {
				return
			}
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	s.t.Fatal("SeaweedFS did not answer ", url, ":\n", string(log))
}

func (s *Seaweed) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}
