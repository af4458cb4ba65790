package quicksilver

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"net/http"
	"net/url"
	"runtime"
	"time"
)

// Options configures a store. The zero value is a root that feeds nobody.
type Options struct {
	// Token authenticates stores to each other. It should be at least 16 random bytes. A replica needs one.
	Token string
	// OtherTokens are accepted from followers too, at most 7. To change the token, add the new one here
	// everywhere, then swap the two, then remove the old.
	OtherTokens []string
	// Upstreams makes the store a replica. They are the URLs of other stores' handlers, at most 16, best
	// first. The replica follows one at a time, and returns to a better one when that is well again.
	Upstreams []string
	// Transport reaches the upstreams. Nil means a plain one that uses no proxy.
	Transport http.RoundTripper

	// MemoryBytes bounds the values, index, filter and recent entries in memory. It is 256 MiB by
	// default, from 4 MiB to 16 GiB, and is taken only as needed.
	MemoryBytes int64
	// DiskBytes limits the pages that hold data and log. Beyond it the root takes only deletions. It is
	// 16 GiB by default, and at least 16 MiB. The file also has replaced pages, so it can grow by up to
	// 2 GiB more, or three times DiskBytes if that is less. That much address space is reserved. On Windows
	// the file has its full size from the start, so there, as on 32-bit systems, the default is 128 MiB.
	DiskBytes int64
	// LogAge is how long the log keeps an entry: a week by default.
	LogAge time.Duration
	// LogBytes trims the log sooner. The default is an eighth of DiskBytes, and the limit a half.
	LogBytes int64
	// Heartbeat is how often a replica hears from an idle upstream: every second by default, from 10 ms to
	// a minute. After five heartbeats of silence it moves on.
	Heartbeat time.Duration

	// Logger gets changes of upstream, repairs and failures. Nil discards them.
	Logger *slog.Logger
}

const (
	maxUpstreams  = 16
	minHeartbeat  = 10 * time.Millisecond
	maxHeartbeat  = time.Minute
	minTokenBytes = 16
)

func (o Options) withDefaults() (Options, error) {
	defaultDisk := int64(16 << 30)
	if runtime.GOOS == "windows" || bits.UintSize == 32 {
		defaultDisk = 128 << 20
	}
	o.MemoryBytes = cmp.Or(o.MemoryBytes, 256<<20)
	o.DiskBytes = cmp.Or(o.DiskBytes, defaultDisk)
	o.LogAge = cmp.Or(o.LogAge, 7*24*time.Hour)
	o.LogBytes = cmp.Or(o.LogBytes, o.DiskBytes/8)
	o.Heartbeat = cmp.Or(o.Heartbeat, time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	switch {
	case o.MemoryBytes < 4<<20 || o.MemoryBytes > 16<<30:
		return o, fmt.Errorf("MemoryBytes is %d: it must be from 4 MiB to 16 GiB", o.MemoryBytes)
	case o.DiskBytes < 16<<20 || o.DiskBytes > 1<<min(40, bits.UintSize-4):
		return o, fmt.Errorf("DiskBytes is %d: it must be from 16 MiB to 1 TiB, or to 256 MiB on a 32-bit system", o.DiskBytes)
	case o.LogAge < 0:
		return o, fmt.Errorf("LogAge is %v: it cannot be negative", o.LogAge)
	case o.LogBytes < 0 || o.LogBytes > o.DiskBytes/2:
		return o, fmt.Errorf("LogBytes is %d: it must be from 1 to half of DiskBytes", o.LogBytes)
	case o.Heartbeat < minHeartbeat || o.Heartbeat > maxHeartbeat:
		return o, fmt.Errorf("the Heartbeat is %v: it must be from %v to %v", o.Heartbeat, minHeartbeat, maxHeartbeat)
	case o.Token == "" && len(o.Upstreams)+len(o.OtherTokens) > 0:
		return o, errors.New("the Token is empty: Upstreams and OtherTokens need one")
	}
	return o, checkUpstreams(o.Upstreams)
}

func checkUpstreams(upstreams []string) error {
	if len(upstreams) > maxUpstreams {
		return fmt.Errorf("there are %d upstreams: the limit is %d", len(upstreams), maxUpstreams)
	}
	for i, upstream := range upstreams {
		u, err := url.Parse(upstream)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || len(upstream) > 2048 {
			return fmt.Errorf("upstream %d is not a URL like https://host:port/path, with no password or query and at most 2,048 bytes", i+1)
		}
	}
	return nil
}

// secrets are what the tokens sign with.
func (o Options) secrets() (secrets [][]byte) {
	for _, token := range append([]string{o.Token}, o.OtherTokens...) {
		if token == "" {
			continue
		}
		if len(token) < minTokenBytes {
			o.Logger.Warn("a token is short enough to be guessed", "bytes", len(token), "advised", minTokenBytes)
		}
		secrets = append(secrets, []byte("quicksilver token "+token))
	}
	return secrets
}

// patience is how long a peer may be silent.
func (o Options) patience() time.Duration { return 5 * o.Heartbeat }

// The entries in memory may take a sixteenth of the budget before they are on disk, and as much after.
func (o Options) entryBytes() int64 { return min(o.MemoryBytes/16, 8<<20) }
func (o Options) cacheBytes() int64 { return o.MemoryBytes - 2*o.entryBytes() }
