//go:build !amd64 && !arm64

package confine

import (
	"errors"
	"runtime"
)

func filterCalls() error { return errors.New("not available on " + runtime.GOARCH) }
