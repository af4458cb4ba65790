//go:build cgo && linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/quicksilver"
)

const writers = 64

func putsASecond(put func(key string, value []byte) error) func() (float64, error) {
	return func() (float64, error) {
		var count atomic.Int64
		var group sync.WaitGroup
		failures, start := make([]error, writers), time.Now()
		for w := range writers {
			group.Go(func() {
				for value := newValue(); failures[w] == nil && time.Since(start) < 2*time.Second; count.Add(1) {
					failures[w] = put(randomKey(), value)
				}
			})
		}
		group.Wait()
		return float64(count.Load()) / time.Since(start).Seconds(), errors.Join(failures...)
	}
}

// overHTTP puts the store behind a socket, as etcd is.
func overHTTP(l *lab, put func(string, []byte) error) func(string, []byte) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		value, err := io.ReadAll(r.Body)
		if err != nil || put(r.URL.Path[1:], value) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	l.closers = append(l.closers, server.Close)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: writers}}
	return func(key string, value []byte) error {
		response, err := client.Post(server.URL+"/"+key, "", bytes.NewReader(value))
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
}

func putTo(store *quicksilver.Store) func(string, []byte) error {
	return func(key string, value []byte) error {
		_, err := store.Write(context.Background(), quicksilver.Put(key, value))
		return err
	}
}

func writes(r *report.Report, l *lab) error {
	store, err := l.root()
	if err != nil {
		return err
	}
	etcd, err := l.etcdClient()
	if err != nil {
		return err
	}
	rates, err := report.Medians(5, putsASecond(putTo(store)), putsASecond(overHTTP(l, putTo(store))), putsASecond(func(key string, value []byte) error {
		_, err := etcd.Put(context.Background(), key, string(value))
		return err
	}))
	if err != nil {
		return err
	}
	r.Section("Durable puts of random keys, from 64 writers")
	r.Figure("quicksilver, called directly", rates[0], "/s")
	r.Figure("quicksilver behind HTTP", rates[1], "/s")
	r.Figure("etcd", rates[2], "/s")
	r.Figure("behind HTTP, against etcd", rates[1]/rates[2], "×")
	r.AtLeast("called directly, against etcd", rates[0]/rates[2], 1.5, "×")
	return nil
}
