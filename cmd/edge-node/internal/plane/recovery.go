package plane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/foreshore-go/foreshore/quicksilver"
)

// restore takes a backup that is on this machine by now, so that a slow sender stops nothing.
func (p *Plane) restore(ctx context.Context, backup io.Reader, say func(string)) error {
	var start quicksilver.Position
	err := p.betweenTerms(func() (err error) {
		if p.store.Load() == nil {
			if p.sharesRoot() && p.node.Root != p.node.Name {
				return *p.storeErr.Load()
			}
			if err := p.setStoreAside("it cannot be opened, and a backup is to replace it"); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			if p.openStore(); p.store.Load() == nil {
				return *p.storeErr.Load()
			}
		}
		if start, err = p.store.Load().Restore(ctx, backup); errors.Is(err, quicksilver.ErrNotRoot) {
			return fmt.Errorf(`this node is not the root, %s is: restore there, or run "edge-node store promote" first`, p.tree.rootName())
		}
		return err
	})
	return p.afterNewEpoch(ctx, start, err, say)
}

func (p *Plane) promote(ctx context.Context, _ struct{}, say func(string)) error {
	var start quicksilver.Position
	err := p.betweenTerms(func() (err error) {
		store := p.store.Load()
		if store == nil {
			return *p.storeErr.Load()
		}
		// First, or a crash in between would have the next start set the new root's store aside.
		if err := p.state.update(func(s *stored) { s.PromotedOver = p.node.Root }); err != nil {
			return err
		}
		start, err = store.Promote(ctx)
		return err
	})
	return p.afterNewEpoch(ctx, start, err, say)
}

// afterNewEpoch keeps the next start from taking this node's file for news.
func (p *Plane) afterNewEpoch(ctx context.Context, start quicksilver.Position, err error, say func(string)) error {
	if err != nil {
		return err
	}
	r, err := p.currentRoot()
	if err == nil {
		err = r.noteStarted()
	}
	if err != nil {
		return err
	}
	say(fmt.Sprintf("%s is the root from position %v", p.node.Name, start))
	if id := r.settle(ctx).Stable.ID; id != "" {
		say("the stable version is " + id)
	}
	return nil
}

func (p *Plane) resync(ctx context.Context, _ struct{}, say func(string)) error {
	t, err := p.current()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, compileTimeout)
	defer cancel()
	if err := t.store.Resync(ctx); err != nil {
		return err
	}
	say(fmt.Sprintf("the store is a copy of its upstream's, at position %v", t.store.Position()))
	return nil
}

func (p *Plane) serveBackup(w http.ResponseWriter, r *http.Request) {
	t, err := p.current()
	if err == nil && t.store.Position().Epoch == 0 {
		err = errors.New("this node's store has no data yet")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if _, err := t.store.Backup(r.Context(), w); err != nil {
		p.log.Error("a backup failed", "error", err)
		panic(http.ErrAbortHandler)
	}
}

func (p *Plane) serveRestore(w http.ResponseWriter, r *http.Request) {
	file, err := os.CreateTemp(p.opts.Dir.Path(), ".backup")
	if err == nil {
		defer os.Remove(file.Name())
		defer file.Close()
		_, err = io.Copy(file, http.MaxBytesReader(w, r.Body, maxBackupBytes))
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		http.Error(w, "receiving the backup: "+err.Error(), http.StatusBadRequest)
		return
	}
	stream(w, func(say func(string)) error { return p.restore(r.Context(), file, say) })
}
