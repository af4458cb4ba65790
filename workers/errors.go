package workers

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// ErrClosed is returned by [Runtime.Load] after [Runtime.Close].
var ErrClosed = errors.New("workers: the runtime is closed")

// ScriptError says why a script does not load: it has a syntax error, its top level throws or
// exceeds a limit, or it exports no fetch handler.
type ScriptError struct {
	File         string
	Line, Column int    // from 1, or 0 where the fault has no one place
	Message      string // such as "SyntaxError: expecting ')'"
	Stack        string // one frame a line, or empty
}

// Error returns "file:line:column: message".
func (e *ScriptError) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// newScriptError takes the position from the stack's innermost frame in the script.
func newScriptError(file string, f *failure) *ScriptError {
	e := &ScriptError{File: file, Message: f.detail, Stack: f.stack}
	if _, position, found := strings.Cut(f.stack, file+":"); found {
		position, _, _ = strings.Cut(position, "\n")
		line, column, _ := strings.Cut(strings.TrimSuffix(position, ")"), ":")
		e.Line, _ = strconv.Atoi(line)
		e.Column, _ = strconv.Atoi(column)
	}
	return e
}

// A failure is why a script gave no response, or did not load.
type failure struct {
	cause         wire.Cause
	detail, stack string // for the log only
}

func (f *failure) Error() string { return f.detail }

// isScripts reports whether the script would fail so again, whatever its neighbours do.
func (f *failure) isScripts() bool { return f.cause != wire.Lost && f.cause != wire.Crowded }

// page returns what the visitor is told.
func (f *failure) page() (status int, message string) {
	switch f.cause {
	case wire.Exception, wire.ExceptionToPass:
		return http.StatusInternalServerError, "This site's Worker threw an exception."
	case wire.NoResponse:
		return http.StatusInternalServerError, "This site's Worker gave no usable response."
	case wire.OutOfCPU, wire.Hung:
		return http.StatusServiceUnavailable, "This site's Worker exceeded its CPU time limit."
	case wire.OutOfMemory:
		return http.StatusServiceUnavailable, "This site's Worker exceeded its memory limit."
	case wire.Crowded:
		return http.StatusServiceUnavailable, "This site's Worker was stopped, as the server is short of memory."
	case wire.OutOfTime:
		return http.StatusGatewayTimeout, "This site's Worker did not respond in time."
	case wire.Busy:
		return http.StatusServiceUnavailable, "This site's Worker has too many requests."
	case wire.Loop:
		return http.StatusLoopDetected, "This request has passed through too many Workers."
	case wire.TooLarge:
		return http.StatusRequestHeaderFieldsTooLarge, "The request's URL and headers are too large for this site's Worker."
	default:
		return http.StatusServiceUnavailable, "This site's Worker was stopped. Try again."
	}
}

func plainErrorPage(w http.ResponseWriter, _ *http.Request, status int, message string) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, message, status)
}
