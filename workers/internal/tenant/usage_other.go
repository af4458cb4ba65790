//go:build !linux

package tenant

import "time"

// A threadClock counts all the time that a script spends computing or waiting for a processor.
type threadClock struct{ start time.Time }

func currentThreadClock() threadClock { return threadClock{time.Now()} }

func (c threadClock) total() time.Duration { return time.Since(c.start) }
func (threadClock) system() time.Duration  { return 0 }

func openResidentSize() func() int64 { return func() int64 { return 0 } }
