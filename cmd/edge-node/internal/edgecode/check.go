package edgecode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/workers"
)

// Check loads the sites' scripts in a sandbox of its own, if there are any. Each fault in one is a
// *config.Error, whose file is relative to dir.
func Check(ctx context.Context, dir string, sites []config.Site) error {
	sites = slices.DeleteFunc(slices.Clone(sites), func(s config.Site) bool { return s.Worker == nil })
	if len(sites) == 0 {
		return nil
	}
	rt, err := workers.New(workers.Options{Processes: 1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return fmt.Errorf("checking the Workers: %w", err)
	}
	defer rt.Close()
	var faults []error
	for _, s := range sites {
		script, err := load(ctx, rt, describe(s.Name, s.Worker))
		if fault, isScripts := errors.AsType[*workers.ScriptError](err); isScripts {
			faults = append(faults, placed(dir, s.Name, fault))
		} else if err != nil {
			faults = append(faults, fmt.Errorf("the Worker of %s: %w", s.Name, err))
		} else {
			_ = script.Close() // it never fails
		}
	}
	return errors.Join(faults...)
}

func placed(dir, site string, fault *workers.ScriptError) error {
	file := fault.File
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	message := fmt.Sprintf("%q", fault.Message) // a script can throw anything
	message = fmt.Sprintf("the Worker of %s: %s", site, strings.ReplaceAll(message[1:len(message)-1], `\"`, `"`))
	if fault.Line == 0 {
		return fmt.Errorf("%s: %s", file, message)
	}
	return &config.Error{File: file, Problems: []config.Problem{{Line: fault.Line, Column: max(fault.Column, 1), Message: message}}}
}
