package origin

import (
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARequestGetsItsOwnTimeoutWhateverCameBefore(t *testing.T) {
	const timeout = time.Second
	for name, earlier := range map[string]struct {
		timeout, pause time.Duration
		uploads        bool
	}{
		"a moment ago":    {timeout: timeout, pause: watchAfter / 5},
		"a while ago":     {timeout: timeout, pause: timeout / 2},
		"another timeout": {timeout: time.Hour},
		"an upload":       {timeout: timeout, uploads: true},
	} {
		for _, stalls := range []string{"reading", "answering"} {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				defer far.Close()
				c := newConn(near, near)
				send := func(timeout time.Duration, isRead bool) error {
					if c.scratch = []byte{1}; isRead {
						go func() { _, _ = far.Read(make([]byte, 1)) }()
					}
					return c.send(t.Context(), timeout, false)
				}
				require.NoError(t, send(earlier.timeout, true))
				if earlier.uploads {
					c.watch()
					c.writeBy(longAgo)
				}
				require.True(t, c.endRequest())
				time.Sleep(earlier.pause)

				start := time.Now()
				err := send(timeout, stalls == "answering")
				if err == nil {
					_, err = c.reader.Peek(1)
				}
				assert.ErrorIs(t, err, os.ErrDeadlineExceeded, "%s, %s", name, stalls)
				assert.WithinRange(t, time.Now(), start.Add(timeout), start.Add(timeout+watchAfter/4), "%s, %s", name, stalls)
			})
		}
	}
}
