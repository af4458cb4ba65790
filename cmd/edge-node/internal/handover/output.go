package handover

import (
	"io"
	"os"
	"strings"
	"time"
)

const (
	// maxOutput is kept from the start, where a crash names its cause.
	maxOutput = 16 << 10
	// outputWait bounds the wait for the pipe's end, which a successor's own child may hold.
	outputWait = time.Second
)

// output is a successor's standard error until it is ready.
type output struct {
	pipe, reader *os.File
	text         chan string
}

// overhear passes what is written to the pipe on to log.
func overhear(log io.Writer) (*output, error) {
	reader, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{pipe: pipe, reader: reader, text: make(chan string, 1)}
	go func() {
		defer reader.Close()
		kept, _ := io.ReadAll(io.LimitReader(reader, maxOutput)) // it ends at an error too
		text := strings.TrimSpace(string(kept))
		if len(kept) == maxOutput {
			text += "\n(any more is in the node's log)"
		}
		o.text <- text
		// Only now, so that a log which has stalled does not hold up the result.
		_, _ = log.Write(kept)
		_, _ = io.Copy(log, reader)
	}()
	return o, nil
}

// end returns the start of what was written.
func (o *output) end() string {
	o.pipe.Close()
	_ = o.reader.SetReadDeadline(time.Now().Add(outputWait)) // fails only if the reading is over
	return <-o.text
}
