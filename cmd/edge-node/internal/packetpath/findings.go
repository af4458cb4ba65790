package packetpath

import (
	"encoding/json"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/fingerprint"
)

const (
	// echoTime is how long after another node has told of a flood this one keeps quiet about it.
	// Otherwise a flood that reaches every node would have each repeat it to all.
	echoTime = 5 * time.Second
	maxHeard = 1024
)

// findings exchanges floods' descriptions with other nodes, each as the JSON of a fingerprint.Finding.
type findings struct {
	tell     func([]byte) error
	logger   *slog.Logger
	warnings *rate.Limiter

	mu    sync.Mutex
	heard map[string]time.Time
}

func newFindings(tell func([]byte) error, logger *slog.Logger) *findings {
	return &findings{tell: tell, logger: logger, warnings: rate.NewLimiter(rate.Every(time.Minute), 3), heard: map[string]time.Time{}}
}

// Hear takes what another node has passed to its Options.Tell.
func (p *Path) Hear(message []byte) {
	var f fingerprint.Finding
	err := json.Unmarshal(message, &f)
	if err == nil {
		p.findings.note(time.Now(), f)
		err = p.daemon.Learn(f)
	}
	if err != nil && p.findings.warnings.Allow() {
		p.findings.logger.Warn("another node's flood rule is not used here", "fingerprint", f.Fingerprint.String(), "error", err)
	}
}

func (fs *findings) note(now time.Time, f fingerprint.Finding) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	maps.DeleteFunc(fs.heard, func(_ string, at time.Time) bool { return now.Sub(at) >= echoTime })
	if len(fs.heard) < maxHeard {
		fs.heard[f.Fingerprint.String()] = now
	}
}

func (fs *findings) share(now time.Time, f fingerprint.Finding) {
	fs.mu.Lock()
	isEcho := now.Sub(fs.heard[f.Fingerprint.String()]) < echoTime
	fs.mu.Unlock()
	if isEcho {
		return
	}
	message, err := json.Marshal(f)
	if err == nil {
		err = fs.tell(message)
	}
	if err != nil && fs.warnings.Allow() {
		fs.logger.Warn("the other nodes were not told of a flood", "fingerprint", f.Fingerprint.String(), "error", err)
	}
}
