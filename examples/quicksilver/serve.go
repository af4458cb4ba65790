package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver"
)

// A command can fail after some of its output, so its error comes last.
const errorTrailer = "Error"

func serve(ctx context.Context, dir, address string, upstreams []string, out io.Writer) error {
	token := os.Getenv("QUICKSILVER_TOKEN")
	if token == "" {
		return errors.New("set QUICKSILVER_TOKEN to the secret that the stores share")
	}
	store, err := quicksilver.Open(dir, quicksilver.Options{Token: token, Upstreams: upstreams, Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer store.Close()

	followers, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer followers.Close()
	os.Remove(socket(dir)) // the store's lock shows that nobody else listens there
	local, err := net.Listen("unix", socket(dir))
	if err != nil {
		return err
	}
	defer local.Close()
	if err := os.Chmod(socket(dir), 0o600); err != nil {
		return err
	}

	failed := make(chan error, 2)
	go func() {
		failed <- (&http.Server{Handler: store.Handler(), ReadHeaderTimeout: 10 * time.Second}).Serve(followers)
	}()
	go func() {
		failed <- http.Serve(local, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", errorTrailer)
			if err := command(store, w, r); err != nil {
				_, _ = w.Write(nil) // ends the header, if nothing has yet
				w.Header().Set(errorTrailer, err.Error())
			}
		}))
	}()
	fmt.Fprintf(out, "http://%s\n", followers.Addr())
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func command(store *quicksilver.Store, w http.ResponseWriter, r *http.Request) (err error) {
	ctx, key := r.Context(), r.URL.Query().Get("key")
	var value []byte
	var pos quicksilver.Position
	switch r.URL.Path {
	case "/get":
		if value, err = store.Get(ctx, key); err == nil {
			fmt.Fprintf(w, "%s\n", value)
		}
		return err
	case "/watch":
		return watch(store, w, r)
	case "/backup":
		_, err = store.Backup(ctx, w)
		return err
	case "/put":
		if value, err = io.ReadAll(io.LimitReader(r.Body, quicksilver.MaxValueBytes+1)); err == nil {
			pos, err = store.Write(ctx, quicksilver.Put(key, value))
		}
	case "/restore":
		pos, err = store.Restore(ctx, r.Body)
	case "/promote":
		pos, err = store.Promote(ctx)
	}
	if err == nil {
		fmt.Fprintln(w, pos)
	}
	return err
}

func watch(store *quicksilver.Store, w http.ResponseWriter, r *http.Request) (err error) {
	if err := store.WaitFor(r.Context(), quicksilver.Position{}); err != nil {
		return err
	}
	after, query := store.Position(), r.URL.Query()
	if query.Has("after") {
		if after, err = quicksilver.ParsePosition(query.Get("after")); err != nil {
			return err
		}
	}
	for batch, err := range store.Watch(r.Context(), query.Get("key"), after) {
		if err != nil {
			return err
		}
		for _, change := range batch.Changes {
			if change.Deleted {
				fmt.Fprintf(w, "%v delete %q\n", batch.Position, change.Key)
			} else {
				fmt.Fprintf(w, "%v put %q %q\n", batch.Position, change.Key, change.Value)
			}
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
	}
	return nil
}
