package workers

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
)

const (
	// maxChain is how many Workers one visitor's request may start here, less those that it has passed elsewhere.
	maxChain = 16
	// maxPasses is how often one script may send a request on over the network. Servers share no count, so a
	// script that fetches itself twice would otherwise double at each of maxChain steps.
	maxPasses = 2
	// loopField lists the edges that a request has passed (RFC 8586). A Worker's entry starts with loopPrefix.
	loopField  = "Cdn-Loop"
	loopPrefix = "foreshore-worker-"
)

// loopEntry is the same on every server that has the script.
func (s Script) loopEntry() string {
	return fmt.Sprintf("%s%08x", loopPrefix, crc32.Update(crc32.ChecksumIEEE([]byte(s.Name)), crc32.IEEETable, s.Source))
}

// countEntries counts those that start with prefix.
func countEntries(loops []string, prefix string) (count int32) {
	for _, list := range loops {
		for entry := range strings.SplitSeq(list, ",") {
			if strings.HasPrefix(strings.TrimSpace(entry), prefix) {
				count++
			}
		}
	}
	return count
}

// checkLoop counts the request among its visitor's.
func (x *exchange) checkLoop() error {
	if x.visit.chain.Add(1) > maxChain {
		return fmt.Errorf("one request has started more than %d Workers", maxChain)
	}
	if countEntries(x.visit.loops, x.worker.loopEntry) >= maxPasses {
		return fmt.Errorf("the script has sent this request over the network %d times already", maxPasses)
	}
	return nil
}

// markLoops overrules the script, which could otherwise fetch itself through a proxy without end.
func (x *exchange) markLoops(h http.Header, toNetwork bool) {
	loops := slices.Clip(x.visit.loops)
	if toNetwork {
		loops = append(loops, x.worker.loopEntry)
	}
	if delete(h, loopField); len(loops) > 0 {
		h.Set(loopField, strings.Join(loops, ", "))
	}
}
