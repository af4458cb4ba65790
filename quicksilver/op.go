package quicksilver

import (
	"bytes"
	"fmt"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// The limits of a write. A key is not empty, and may hold any bytes.
const (
	MaxKeyBytes   = record.MaxKeyBytes   // 1 KiB
	MaxValueBytes = record.MaxValueBytes // 1 MiB
	MaxBatchBytes = record.MaxBatchBytes // 8 MiB of keys and values, with those of conditions
	MaxBatchOps   = record.MaxBatchOps   // 10,000, with conditions
)

type opKind uint8

const (
	opPut opKind = iota + 1
	opDelete
	opIfValue
	opIfAbsent
	opReplicated
)

// Op is one part of a batch: a change, a condition, or a demand for replicas. The zero value is invalid.
type Op struct {
	kind     opKind
	key      string
	value    []byte
	replicas int
}

// Put sets a key. The value may be empty. Write copies it.
func Put(key string, value []byte) Op { return Op{kind: opPut, key: key, value: value} }

// Delete removes a key, if it exists.
func Delete(key string) Op { return Op{kind: opDelete, key: key} }

// IfValue makes the batch fail with [ErrConflict] unless the key has this value before it.
func IfValue(key string, value []byte) Op { return Op{kind: opIfValue, key: key, value: value} }

// IfAbsent makes the batch fail with [ErrConflict] if the key exists before it.
func IfAbsent(key string) Op { return Op{kind: opIfAbsent, key: key} }

// Replicated makes Write wait until the batch is also on the disks of n replicas, anywhere in the tree.
// The limit is 16.
func Replicated(n int) Op { return Op{kind: opReplicated, replicas: n} }

// newWrite checks a batch and copies it.
func newWrite(ops []Op) (*write, error) {
	if len(ops) > MaxBatchOps {
		return nil, fmt.Errorf("%w: the batch has %d ops, and the limit is %d", ErrInvalid, len(ops), MaxBatchOps)
	}
	w := &write{done: make(chan error, 1)}
	changes := make([]record.Op, 0, len(ops))
	size, replicas := 0, 0
	for i, op := range ops {
		if err := op.check(); err != nil {
			return nil, fmt.Errorf("%w: op %d: %w", ErrInvalid, i+1, err)
		}
		if size += len(op.key) + len(op.value); size > MaxBatchBytes {
			return nil, fmt.Errorf("%w: at op %d the batch passes its limit of %d bytes", ErrInvalid, i+1, MaxBatchBytes)
		}
		switch op.kind {
		case opPut, opDelete:
			changes = append(changes, record.Op{Key: []byte(op.key), Value: op.value, Deleted: op.kind == opDelete})
		case opIfValue, opIfAbsent:
			op.value = bytes.Clone(op.value)
			w.conditions = append(w.conditions, op)
		case opReplicated:
			replicas = max(replicas, op.replicas)
		}
	}
	if len(changes) == 0 {
		return nil, fmt.Errorf("%w: the batch has no Put or Delete", ErrInvalid)
	}
	w.entry = record.Draft(changes, replicas)
	return w, nil
}

func (op Op) check() error {
	switch {
	case op.kind == opReplicated:
		if op.replicas < 0 || op.replicas > record.MaxReplicas {
			return fmt.Errorf("it asks for %d replicas, and must ask for 0 to %d", op.replicas, record.MaxReplicas)
		}
	case op.key == "" || len(op.key) > MaxKeyBytes:
		return fmt.Errorf("the key %.40q has %d bytes, and must have 1 to %d", op.key, len(op.key), MaxKeyBytes)
	case len(op.value) > MaxValueBytes:
		return fmt.Errorf("the value of %.80q has %d bytes, and the limit is %d", op.key, len(op.value), MaxValueBytes)
	}
	return nil
}
