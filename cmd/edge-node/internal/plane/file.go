package plane

import (
	"context"
	"errors"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/quicksilver"
	"github.com/foreshore-go/foreshore/rollout"
)

// knownFiles is what tells the root, at start-up, whether its file is news. One that it started from last
// time is not, and nor is one that has been applied since, so a restart undoes no rollback and no apply.
type knownFiles struct {
	Started config.Hash   `json:"started"`
	Applied []config.Hash `json:"applied,omitempty"`
}

func (r *root) ownFile() config.Hash {
	if bundle := r.opts.Config.Bundle; bundle != nil && len(bundle.Sites) > 0 {
		return version.FileHash(bundle)
	}
	return config.Hash{}
}

func (r *root) noteApplied(ctx context.Context, file config.Hash) error {
	known, err := read[knownFiles](r.term, fileKey)
	if err != nil || slices.Contains(known.Applied, file) {
		return err
	}
	known.Applied = append(known.Applied[max(0, len(known.Applied)-rollout.MaxHistory+1):], file)
	_, err = r.store.Write(ctx, quicksilver.Put(fileKey, encode(known)))
	return err
}

func (r *root) noteStarted() error {
	r.changing.Lock()
	defer r.changing.Unlock()
	_, err := r.store.Write(r.ctx, quicksilver.Put(fileKey, encode(knownFiles{Started: r.ownFile()})))
	return err
}

// applyFileAtStart waits for the result if this is the only node. Otherwise the stages go on while it serves.
func (r *root) applyFileAtStart() {
	file := r.ownFile()
	known, err := read[knownFiles](r.term, fileKey)
	switch hasVersion := r.controller.Status().Stable.ID != ""; {
	case err != nil:
	case file == config.Hash{}:
	case hasVersion && file == known.Started:
	case hasVersion && slices.Contains(known.Applied, file):
		r.log.Info(`the file has been applied since the last start, so it is not applied again: "edge-node apply" would`)
		err = r.noteStarted()
	case len(r.controller.Status().Nodes) > 1:
		r.workers.Go(func() { r.logFileError(r.applyFile(r.ctx)) })
	default:
		ctx, cancel := context.WithTimeout(r.ctx, compileTimeout)
		defer cancel()
		err = r.applyFile(ctx)
	}
	r.logFileError(err)
}

func (r *root) logFileError(err error) {
	if err != nil && r.ctx.Err() == nil {
		r.log.Error("the file's sites are not in force", "error", err)
	}
}

func (r *root) applyFile(ctx context.Context) error {
	quiet := func(string) {}
	for {
		if latest := r.controller.Status().Latest; latest.Outcome == rollout.InProgress {
			_ = r.await(ctx, latest.Version.ID, quiet) // how that one ends does not matter here
		}
		base, current, err := r.stable()
		if err != nil {
			return err
		}
		change, err := version.ChangeTo(r.opts.Config.Bundle, base, current)
		if err != nil {
			return err
		}
		started, err := r.apply(ctx, Apply{Change: change, Intent: Intent{Author: r.node.Name, Message: "the file, at start-up"}}, quiet)
		if errors.Is(err, rollout.ErrInProgress) && ctx.Err() == nil {
			continue
		}
		if err == nil {
			err = r.noteStarted()
		}
		if err != nil || started.ID == "" {
			return err
		}
		return r.await(ctx, started.ID, quiet)
	}
}
