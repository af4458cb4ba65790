//go:build cgo && linux

package main

import (
	"context"
	"net/http/httptest"
	"path/filepath"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/quicksilver"
)

// lab loads each store when it is first needed.
type lab struct {
	dir     string
	store   *quicksilver.Store
	url     string
	etcd    *testlab.Etcd
	closers []func()
}

func (l *lab) close() {
	for _, closePart := range slices.Backward(l.closers) {
		closePart()
	}
	l.store, l.etcd, l.closers = nil, nil, nil
}

func (l *lab) openRoot(name string, opts quicksilver.Options) (store *quicksilver.Store, url string, err error) {
	opts.Token = token
	if store, err = quicksilver.Open(filepath.Join(l.dir, name), opts); err != nil {
		return nil, "", err
	}
	server := httptest.NewServer(store.Handler())
	l.closers = append(l.closers, server.Close, func() { store.Close() })
	return store, server.URL, nil
}

func (l *lab) root() (_ *quicksilver.Store, err error) {
	if l.store == nil {
		if l.store, l.url, err = l.openRoot("root", quicksilver.Options{}); err == nil {
			err = loadStore(l.store, 0, *keys)
		}
	}
	return l.store, err
}

// etcdClient has a connection of its own.
func (l *lab) etcdClient() (*clientv3.Client, error) {
	isNew := l.etcd == nil
	if isNew {
		etcd, err := testlab.StartEtcd(filepath.Join(l.dir, "etcd"), "--max-txn-ops=5000", "--quota-backend-bytes=8000000000")
		if err != nil {
			return nil, err
		}
		l.etcd, l.closers = etcd, append(l.closers, etcd.Kill)
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{l.etcd.URL}, Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	if l.closers = append(l.closers, func() { client.Close() }); !isNew {
		return client, nil
	}
	return client, load(0, *keys, 2000, func(keys [][]byte, value []byte) error {
		var ops []clientv3.Op
		for _, key := range keys {
			ops = append(ops, clientv3.OpPut(string(key), string(value)))
		}
		_, err := client.Txn(context.Background()).Then(ops...).Commit()
		return err
	})
}
