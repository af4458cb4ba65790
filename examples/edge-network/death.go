package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
)

// A death is the evidence for which flows were a killed node's own: the access logs for those that
// had made a request, and its forwarding tables for those that had not.
type death struct {
	victim *node
	id     forwarding.ServerID
	// replaced is when the others had all its buckets, and the router had dropped its routes.
	at, replaced time.Time
	tables       map[string]*forwarding.Table // by mode
	holders      map[string]*node             // by greeting
}

func (s *scenario) prepareDeath(ctx context.Context, victim *node) (*death, error) {
	st, err := victim.status(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := readTables(victim.dataFile("forwarding-tables"))
	return &death{victim: victim, id: st.Balancing.ID, at: time.Now(), tables: tables}, err
}

// sort counts the failures of connections that the victim held and of flows that were sent to it, and returns the rest.
func (d *death) sort(failures []error) (broken, turnedAway int, others []error) {
	for _, err := range failures {
		f, ok := errors.AsType[*failure](err)
		if !ok || f.dc != d.victim.dc || f.ended.Before(d.at) || errors.Is(err, errWrongAnswer) {
			others = append(others, err)
			continue
		}
		switch holder := d.holders[greeting(f.flow)]; {
		case holder == d.victim && f.opened.Before(d.replaced):
			broken++
		case holder == nil && f.opened.Before(d.replaced) && d.tables[f.mode.String()].Lookup(f.Flow).First == d.id:
			turnedAway++
		default:
			others = append(others, err)
		}
	}
	return broken, turnedAway, others
}

func (d *death) readLogs(nodes []*node) error {
	d.holders = map[string]*node{}
	for _, n := range nodes {
		log, err := os.ReadFile(n.network.path(n.name + ".access"))
		if err != nil {
			return err
		}
		for line := range bytes.Lines(log) {
			var entry struct{ Path string }
			if json.Unmarshal(line, &entry) == nil { // a kill may cut a line short
				d.holders[entry.Path] = n
			}
		}
	}
	return nil
}

// readTables reads the file in which a node keeps its tables, as docs/conductor.md describes it.
func readTables(path string) (map[string]*forwarding.Table, error) {
	data, err := os.ReadFile(path)
	file := bytes.NewReader(data)
	number := func() int64 {
		n, readErr := binary.ReadVarint(file)
		err = errors.Join(err, readErr)
		return n
	}
	text := func() []byte {
		b, _ := io.ReadAll(io.LimitReader(file, number())) // a table has its own checksum
		return b
	}
	if format, _ := number(), number(); err == nil && format != 1 {
		err = fmt.Errorf("it is in format %d", format)
	}
	tables := map[string]*forwarding.Table{}
	for sets := number(); sets > 0 && err == nil; sets-- {
		name, table := string(text()), text()
		tables[name], err = forwarding.ParseTable(table)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return tables, nil
}
