// Quicksilver is a small command around a store. "serve" runs one, and the other commands reach it
// through a Unix socket in its directory.
//
//	export QUICKSILVER_TOKEN=$(openssl rand -hex 16)
//	quicksilver serve   root 127.0.0.1:7000 &
//	quicksilver serve   copy 127.0.0.1:7001 http://127.0.0.1:7000 &
//	quicksilver put     root greeting hello
//	quicksilver get     copy greeting
//	quicksilver watch   copy PREFIX [POSITION]
//	quicksilver backup  copy > store.backup
//	quicksilver promote copy
//	quicksilver restore copy < store.backup
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

const usage = `usage: quicksilver serve DIR ADDRESS [UPSTREAM...]
       quicksilver put DIR KEY VALUE | get DIR KEY | watch DIR PREFIX [POSITION]
       quicksilver backup DIR | restore DIR | promote DIR`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, in io.Reader, out io.Writer) error {
	if len(args) < 2 {
		return errors.New(usage)
	}
	command, dir, args := args[0], args[1], args[2:]
	var query url.Values
	var body io.Reader
	switch {
	case command == "serve" && len(args) >= 1:
		return serve(ctx, dir, args[0], args[1:], out)
	case command == "put" && len(args) == 2:
		query, body = url.Values{"key": {args[0]}}, strings.NewReader(args[1])
	case command == "get" && len(args) == 1, command == "watch" && (len(args) == 1 || len(args) == 2):
		query = url.Values{"key": {args[0]}, "after": args[1:]}
	case command == "restore" && len(args) == 0:
		body = in
	case (command == "backup" || command == "promote") && len(args) == 0:
	default:
		return errors.New(usage)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://store/"+command+"?"+query.Encode(), body)
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket(dir))
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no store is serving %s: %w", dir, err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(out, response.Body); err != nil && (command != "watch" || ctx.Err() == nil) {
		return err
	}
	if failure := response.Trailer.Get(errorTrailer); failure != "" {
		return errors.New(failure)
	}
	return nil
}

func socket(dir string) string { return filepath.Join(dir, "socket") }
