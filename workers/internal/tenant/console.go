package tenant

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

const (
	maxLogLines   = 256 // for a request, and for the top level
	maxRejections = 16  // that one turn reports
)

func (t *tenant) log(owner engine.Owner, level slog.Level, text, stack string) {
	lines := &t.topLevelLogs
	if x := t.exchanges[int64(owner)]; x != nil {
		lines = &x.logs
	} else if owner != 0 {
		return
	}
	if *lines++; *lines > maxLogLines+1 {
		return
	} else if *lines > maxLogLines {
		level, text, stack = slog.LevelWarn, fmt.Sprintf("further lines are dropped: the limit is %d for one request", maxLogLines), ""
	}
	t.send(&wire.Message{Kind: wire.Log, Exchange: int64(owner), Number: int64(level), Texts: []string{text, stack}})
}

// A rejection is one that nothing has handled so far.
type rejection struct {
	promise, reason engine.Value
	owner           engine.Owner
}

func (t *tenant) noteRejection(promise, reason engine.Value, handled bool) {
	if !handled {
		if len(t.rejections) < maxRejections {
			t.rejections = append(t.rejections, rejection{t.vm.Keep(promise), t.vm.Keep(reason), t.vm.Owner()})
		}
	} else if i := slices.IndexFunc(t.rejections, func(r rejection) bool { return r.promise == promise }); i >= 0 {
		t.vm.Free(t.rejections[i].promise)
		t.vm.Free(t.rejections[i].reason)
		t.rejections = slices.Delete(t.rejections, i, i+1)
	}
}

// runJobs runs promise jobs, and logs the rejections that they leave unhandled.
func (t *tenant) runJobs() error {
	for {
		if err := t.vm.RunJobs(); err != nil || len(t.rejections) == 0 {
			return err
		}
		r := t.rejections[0]
		t.rejections = slices.Delete(t.rejections, 0, 1)
		e := t.vm.Describe(r.reason) // which may queue more jobs
		t.log(r.owner, slog.LevelError, "Uncaught (in promise) "+e.Message, e.Stack)
		t.vm.Free(r.promise)
		t.vm.Free(r.reason)
	}
}
