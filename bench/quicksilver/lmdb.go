//go:build cgo && linux

package main

/*
#cgo LDFLAGS: -llmdb
#include <lmdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct { MDB_env *env; MDB_dbi dbi; MDB_txn *reader; char value[4096]; } store;

static int store_open(store *s, const char *path) {
	MDB_txn *txn;
	int rc;
	if ((rc = mdb_env_create(&s->env)) || (rc = mdb_env_set_mapsize(s->env, 16ul << 30)) ||
	    (rc = mdb_env_open(s->env, path, MDB_NOSUBDIR | MDB_NOTLS, 0600)) || (rc = mdb_txn_begin(s->env, NULL, 0, &txn)) ||
	    (rc = mdb_dbi_open(txn, NULL, 0, &s->dbi)) || (rc = mdb_txn_commit(txn)) ||
	    (rc = mdb_txn_begin(s->env, NULL, MDB_RDONLY, &s->reader)))
		return rc;
	mdb_txn_reset(s->reader);
	return 0;
}

static int store_put(store *s, char *keys, size_t key_size, int n, char *value, size_t value_size) {
	MDB_txn *txn;
	int rc = mdb_txn_begin(s->env, NULL, 0, &txn);
	for (int i = 0; i < n && !rc; i++) {
		MDB_val k = {key_size, keys + i * key_size}, v = {value_size, value};
		if ((rc = mdb_put(txn, s->dbi, &k, &v, 0))) mdb_txn_abort(txn);
	}
	return rc ? rc : mdb_txn_commit(txn);
}

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

// Each read renews one transaction, which is LMDB's cheapest way to see the latest write.
static int store_read(store *s, const char *keys, size_t key_size, int n, int64_t *times) {
	int found = 0;
	for (int i = 0; i < n; i++) {
		int64_t start = times ? now() : 0;
		MDB_val k = {key_size, (void *)(keys + i * key_size)}, v;
		if (mdb_txn_renew(s->reader)) return -1;
		if (!mdb_get(s->reader, s->dbi, &k, &v)) {
			memcpy(s->value, v.mv_data, v.mv_size);
			found++;
		}
		mdb_txn_reset(s->reader);
		if (times) times[i] = now() - start;
	}
	return found;
}
*/
import "C"

import (
	"bytes"
	"errors"
	"time"
	"unsafe"
)

// openLMDB runs its loop of reads in C, so that it pays nothing for cgo.
func openLMDB(path string) (contender, func(), error) {
	s, cPath := (*C.store)(C.calloc(1, C.sizeof_store)), C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	check := func(rc C.int) error {
		if rc != 0 {
			return errors.New(C.GoString(C.mdb_strerror(rc)))
		}
		return nil
	}
	chars := func(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }
	return contender{
		name: "LMDB",
		put: func(keys [][]byte, value []byte) error {
			return check(C.store_put(s, chars(bytes.Join(keys, nil)), keyBytes, C.int(len(keys)), chars(value), C.size_t(len(value))))
		},
		read: func(keys string, times []time.Duration) int {
			return int(C.store_read(s, (*C.char)(unsafe.Pointer(unsafe.StringData(keys))), keyBytes, C.int(len(keys)/keyBytes), (*C.int64_t)(unsafe.SliceData(times))))
		},
	}, func() { C.mdb_env_close(s.env) }, check(C.store_open(s, cPath))
}
