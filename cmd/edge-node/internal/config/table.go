package config

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxTableFile  = 16 << 20
	maxTableKeys  = 100_000
	maxTableKey   = 512
	maxTableValue = 512 << 10
)

// Table is a Worker's read-only key-value binding.
type Table struct {
	// File is the hash of the file that it was read from.
	File Hash
	// Keys are sorted.
	Keys []string
	// Value returns that of Keys[i]. It is nil in a site that was read from a source, whose values are in the store.
	Value func(ctx context.Context, i int) ([]byte, error)
}

// Get implements workers.KV.
func (t Table) Get(ctx context.Context, key string) ([]byte, bool, error) {
	i, found := slices.BinarySearch(t.Keys, key)
	if !found {
		return nil, false, nil
	}
	value, err := t.Value(ctx, i)
	return value, err == nil, err
}

// List implements workers.KV.
func (t Table) List(_ context.Context, prefix, after string, limit int) (keys []string, _ error) {
	first, _ := slices.BinarySearch(t.Keys, max(prefix, after+"\x00"))
	for _, key := range t.Keys[first:] {
		if len(keys) >= limit || !strings.HasPrefix(key, prefix) {
			break
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (d *decoder) table(name string) (Table, error) {
	data, err := d.workerFile(name, maxTableFile)
	if err != nil {
		return Table{}, err
	}
	keys, values, err := ParseTable(name, data)
	t := Table{File: d.source.Files[name], Keys: keys}
	if d.load == nil {
		t.Value = func(_ context.Context, i int) ([]byte, error) { return values[i], nil }
		d.source.Tables = append(d.source.Tables, name)
		slices.Sort(d.source.Tables) // the order of keys must leave no trace
		d.source.Tables = slices.Compact(d.source.Tables)
	}
	return t, err
}

// ParseTable reads a JSON object, and returns its entries in the order of their keys. A value that is not a
// string stays JSON.
func ParseTable(name string, data []byte) (keys []string, values [][]byte, err error) {
	text := PlainText(data)
	if !utf8.ValidString(text) {
		return nil, nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	entries, offset, err := tableEntries(text)
	if err != nil {
		before := text[:min(max(offset, 0), int64(len(text)))]
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
		return nil, nil, fmt.Errorf("%s:%d:%d: %w", name, strings.Count(before, "\n")+1, column, err)
	}
	keys = slices.Sorted(maps.Keys(entries))
	for _, key := range keys {
		values = append(values, entries[key])
	}
	return keys, values, nil
}

// tableEntries returns the offset of a fault with it.
func tableEntries(text string) (entries map[string][]byte, offset int64, err error) {
	// A decoder's own offsets are not those of the whole text.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return nil, syntax.Offset - 1, fmt.Errorf("not valid JSON: %w", syntax)
	}
	in, entries := json.NewDecoder(strings.NewReader(text)), map[string][]byte{}
	if open, _ := in.Token(); open != json.Delim('{') {
		return nil, 0, errors.New(`it must hold one JSON object, as in {"key": "value"}`)
	}
	for in.More() {
		offset = int64(len(text) - len(strings.TrimLeft(text[in.InputOffset():], ", \t\n")))
		token, _ := in.Token() // the text is valid
		key, _ := token.(string)
		value, err := tableValue(in)
		switch _, isTaken := entries[key]; {
		case err != nil:
			return nil, offset, err
		case key == "" || len(key) > maxTableKey:
			return nil, offset, fmt.Errorf("a key must have from 1 to %d bytes", maxTableKey)
		case isTaken:
			return nil, offset, fmt.Errorf("the key %q is already set: remove one", key)
		case len(value) > maxTableValue:
			return nil, offset, fmt.Errorf("the value has %d bytes, and the limit is %d KiB", len(value), maxTableValue>>10)
		case len(entries) == maxTableKeys:
			return nil, offset, fmt.Errorf("a table may have %d keys: remove the rest", maxTableKeys)
		}
		entries[key] = value
	}
	return entries, 0, nil
}

func tableValue(in *json.Decoder) ([]byte, error) {
	var raw json.RawMessage
	if err := in.Decode(&raw); err != nil || !bytes.HasPrefix(raw, []byte(`"`)) {
		return raw, err
	}
	var text string
	err := json.Unmarshal(raw, &text)
	return []byte(text), err
}
