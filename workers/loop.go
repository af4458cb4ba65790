package workers

import (
	"net/http"
	"slices"
	"strings"
)

const (
	// maxChain is how many Workers one visitor's request may start, here and on other servers.
	maxChain = 16
	// loopField lists the edges that a request has passed (RFC 8586), and loopEntry is a Worker's fetch in it.
	loopField = "Cdn-Loop"
	loopEntry = "foreshore-worker"
)

// workersPassed counts the Workers that have sent a request over the network.
func workersPassed(loops []string) (count int32) {
	for _, list := range loops {
		for entry := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(entry) == loopEntry {
				count++
			}
		}
	}
	return count
}

// markLoops overrules the script, which could otherwise fetch itself through a proxy without end.
func (v *visit) markLoops(h http.Header, toNetwork bool) {
	if toNetwork {
		h[loopField] = []string{strings.Join(append(slices.Clip(v.loops), loopEntry), ", ")}
	} else if v.loops != nil {
		h[loopField] = slices.Clone(v.loops)
	}
}
