//go:build cgo && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/quicksilver"
)

const (
	followers = 100
	// pause is the time between one write's arrival everywhere and the next write.
	pause = 20 * time.Millisecond
)

// spread times writes until every follower has told arrived of each.
func spread(put func(string, []byte) error, arrived <-chan error, samples *[]time.Duration) error {
	for range 200 {
		key, value, start := randomKey(), newValue(), time.Now()
		err := put(key, value)
		for i := 0; i < followers && err == nil; i++ {
			err = <-arrived
		}
		if err != nil {
			return err
		}
		*samples = append(*samples, time.Since(start))
		time.Sleep(pause)
	}
	time.Sleep(4 * time.Second) // the replicas' last commits are not the other's burden
	return nil
}

func fanOut(r *report.Report, l *lab) error {
	store, err := l.root()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	arrived := make(chan error, 2*followers)
	for i := range followers {
		replica, err := quicksilver.Open(filepath.Join(l.dir, fmt.Sprint("replica", i)), quicksilver.Options{Token: token, Upstreams: []string{l.url}, MemoryBytes: 8 << 20})
		if err != nil {
			return err
		}
		l.closers = append(l.closers, func() { replica.Close() })
		start := store.Position()
		if err := replica.WaitFor(ctx, start); err != nil {
			return err
		}
		watching.Go(func() {
			for batch, err := range replica.Watch(ctx, "zone/", start) {
				if err == nil {
					_, err = replica.Get(ctx, batch.Changes[0].Key)
				}
				arrived <- err
			}
		})
		client, err := l.etcdClient()
		if err != nil {
			return err
		}
		events := client.Watch(ctx, "zone/", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
		if !(<-events).Created {
			return errors.New("etcd did not start a watch")
		}
		watching.Go(func() {
			for response := range events {
				arrived <- response.Err()
			}
		})
	}
	etcd, err := l.etcdClient()
	if err != nil {
		return err
	}
	var ours, theirs []time.Duration
	for range 5 {
		err := errors.Join(spread(overHTTP(l, putTo(store)), arrived, &ours), spread(func(key string, value []byte) error {
			_, err := etcd.Put(ctx, key, string(value))
			return err
		}, arrived, &theirs))
		if err != nil {
			return err
		}
	}
	r.Section("From a put until it is on 100 replicas, or at 100 watchers")
	for _, p := range []float64{50, 99} {
		own, other := percentile(ours, p).Seconds()*1e3, percentile(theirs, p).Seconds()*1e3
		r.Figure(fmt.Sprintf("quicksilver, p%g", p), own, "ms")
		r.Figure(fmt.Sprintf("etcd, p%g", p), other, "ms")
		r.AtMost(fmt.Sprintf("against etcd, p%g", p), own/other, 1, "×")
	}
	return nil
}
