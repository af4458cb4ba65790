package servers

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// loadScript builds its requests beforehand, so that wrk leaves the cores to the servers.
const loadScript = `
local requests, sent = {}, 0
function init()
  math.randomseed(1)
  for i = 1, %d do
    requests[i] = wrk.format("GET", "%s" .. math.random(1e6) .. "?ref=" .. math.random(1e9), {
      ["Host"] = "shop.example",
      ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/" .. math.random(100, 140) .. ".0",
      ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
      ["Accept-Language"] = "en-GB,en;q=0.5",
      ["Accept-Encoding"] = "gzip, deflate, br",
      ["Cookie"] = "session=" .. math.random(1e9),
    })
  end
end
function request()
  sent = sent + 1
  return requests[sent %% #requests + 1]
end
function done(summary)
  local e = summary.errors
  print("result", summary.requests, e.connect + e.read + e.write + e.status + e.timeout)
end
`

// Load is what wrk sends: a browser's requests, for so many targets below a path.
type Load struct {
	Path    string
	Targets int
	// Duration is in whole seconds.
	Duration    time.Duration
	Connections int
}

// Turn returns a function that loads a server, and returns the microseconds of CPU that it spent on a request.
func (l *Lab) Turn(server *Server, load Load) func() (float64, error) {
	return func() (float64, error) {
		script, err := l.Write("load.lua", fmt.Sprintf(loadScript, load.Targets, load.Path))
		if err != nil {
			return 0, err
		}
		return load.microsecondsPerRequest(server, script)
	}
}

func (l Load) microsecondsPerRequest(proxy *Server, script string) (float64, error) {
	before, err := cpuTime(proxy.PID)
	if err != nil {
		return 0, err
	}
	output, err := exec.Command("wrk", "--threads", "1", "--connections", strconv.Itoa(l.Connections), "--timeout", "10s",
		"--duration", strconv.Itoa(int(l.Duration.Seconds())), "--script", script, "http://"+proxy.Address).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("running wrk, which must be installed: %w\n%s", err, output)
	}
	after, err := cpuTime(proxy.PID)
	if err != nil {
		return 0, err
	}
	var requests, failures int
	_, result, _ := strings.Cut(string(output), "result")
	if _, err := fmt.Sscan(result, &requests, &failures); err != nil || requests == 0 || failures > 0 {
		return 0, fmt.Errorf("%s did not answer every request:\n%s", proxy.Name, output)
	}
	return float64((after - before).Microseconds()) / float64(requests), nil
}
