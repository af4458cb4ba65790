package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/logsink"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/sdnotify"
)

type serveFlags struct {
	origin, file        string
	http, https, admin  string
	dns, iface, dataDir string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve (--origin URL | --config FILE)",
		Short: "Front one or more sites",
		Long: `Front one or more sites, until SIGINT or SIGTERM.

With neither an HTTP nor an HTTPS address, the node listens on 127.0.0.1:8080 and
127.0.0.1:8443. Flags override the file's node section.`,
		Example: "  edge-node serve --origin http://127.0.0.1:3000\n  edge-node serve --config edge.yaml --http :80 --https :443",
		Args:    arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			process, err := handover.Join()
			if err != nil {
				return err
			}
			c, err := f.config()
			if err != nil {
				return err
			}
			return serve(cmd, c, process)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.origin, "origin", "", "serve every host from this `URL`")
	flags.StringVar(&f.file, "config", "", "serve the sites in this `FILE`")
	flags.StringVar(&f.http, "http", "", "listen for plain HTTP on `ADDR`")
	flags.StringVar(&f.https, "https", "", "listen for HTTP/1.1, HTTP/2 and HTTP/3 over TLS on `ADDR`")
	flags.StringVar(&f.dns, "dns", "", "answer for the file's zones over UDP and TCP on `ADDR`")
	flags.StringVar(&f.admin, "admin", "", "serve metrics and status on `ADDR`, behind a token")
	flags.StringVar(&f.iface, "interface", "", "find and drop packet floods on the network interface `NAME` (Linux, as root)")
	addDataDirFlag(cmd, &f.dataDir)
	return cmd
}

func (f serveFlags) config() (c config.Config, err error) {
	switch {
	case f.origin != "" && f.file != "":
		return c, errors.New("--origin and --config exclude each other: put the origin in the file")
	case f.origin != "":
		if c, err = config.LoadOrigin(f.origin); err != nil {
			return c, fmt.Errorf("--origin: %w", err)
		}
	case f.file != "":
		if c, err = config.LoadToServe(f.file); err != nil {
			return c, err
		}
	default:
		return c, errors.New("nothing to serve: give --origin URL or --config FILE")
	}
	for _, listener := range []struct {
		flag, value string
		into        *string
	}{{"http", f.http, &c.Node.HTTP}, {"https", f.https, &c.Node.HTTPS}, {"dns", f.dns, &c.Node.DNS}, {"admin", f.admin, &c.Node.Admin}} {
		if listener.value == "" {
			continue
		}
		if *listener.into, err = config.ParseListenAddress(listener.value); err != nil {
			return c, fmt.Errorf("--%s: %w", listener.flag, err)
		}
	}
	if c.Node.Interface, err = config.ParseInterface(cmp.Or(f.iface, c.Node.Interface)); err != nil {
		return c, fmt.Errorf("--interface: %w", err)
	}
	c.Node.DataDir = cmp.Or(f.dataDir, c.Node.DataDir)
	return c, nil
}

func serve(cmd *cobra.Command, c config.Config, process *handover.Process) error {
	// Neither a log reader that exits nor a log rotation's SIGHUP may take the sites down.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(stop)

	messages := logsink.New(cmd.ErrOrStderr())
	defer messages.Close()
	logger := slog.New(slog.NewTextHandler(messages, nil))
	slog.SetDefault(logger) // for libraries that use package log

	n, err := node.Start(c, node.Options{Logger: logger, Stdout: cmd.OutOrStdout(), Process: process})
	if err != nil {
		return err
	}
	go paceCollector(cmd.Context(), n.CacheBytes)
	if err := process.Ready(); err != nil {
		n.Close()
		return err
	}
	at := n.Listeners()
	logger.Info("serving", "http", cmp.Or(at.HTTP, "off"), "https", cmp.Or(at.HTTPS, "off"), "admin", cmp.Or(at.Admin, "off"))
	if !process.IsSuccessor() { // a successor is announced by its predecessor
		notify(logger, sdnotify.Ready)
	}

	signalsToHurry := 1
	select {
	case <-stop:
		notify(logger, sdnotify.Stopping)
		logger.Info("stopping once the requests in progress end; signal again to stop now")
	case <-n.Replaced():
		signalsToHurry++ // stopping the whole service signals this process too
		logger.Info("upgraded; this process stops once its connections end", "pid", os.Getpid())
	}
	ctx, hurry := context.WithCancel(cmd.Context())
	defer hurry()
	go func() {
		defer hurry()
		for range signalsToHurry {
			select {
			case <-stop:
			case <-ctx.Done():
			}
		}
	}()
	n.Shutdown(ctx)
	logger.Info("stopped", "pid", os.Getpid())
	return nil
}

func notify(logger *slog.Logger, state sdnotify.State) {
	if err := sdnotify.Send(state); err != nil {
		logger.Warn("systemd does not know the node's state", "error", err)
	}
}
