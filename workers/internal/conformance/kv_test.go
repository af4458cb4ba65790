package conformance

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// store is a workers.KV, and also the HTTP service behind workerd's binding.
type store map[string]string

var content = store{
	"greeting": "héllo", "empty": "", "binary": "\x00\xff\x80", "with space/and?more": "odd", "ключ": "value",
	"flags": `{"checkout":true,"limit":3}`, "redirect:/old": "/new", "redirect:/sale": "https://other.example/offers",
	"user:1": "a", "user:2": "b", "user:3": "c", "user:4": "d", "user:5": "e",
}

func (s store) Get(_ context.Context, key string) ([]byte, bool, error) {
	value, found := s[key]
	return []byte(value), found, nil
}

func (s store) List(_ context.Context, prefix, after string, limit int) ([]string, error) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(key string) bool { return key <= after || !strings.HasPrefix(key, prefix) })
	return keys[:min(limit, len(keys))], nil
}

func (s store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if key := r.URL.Path[1:]; key != "" {
		value, found := s[key]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, value)
		return
	}
	type entry struct {
		Name string `json:"name"`
	}
	listing := struct {
		Keys     []entry `json:"keys"`
		Complete bool    `json:"list_complete"`
		Cursor   string  `json:"cursor,omitempty"`
	}{Keys: []entry{}, Complete: true}
	query := r.URL.Query()
	keys, _ := s.List(r.Context(), query.Get("prefix"), query.Get("cursor"), len(s))
	if limit, err := strconv.Atoi(query.Get("key_count_limit")); err == nil && limit < len(keys) {
		keys, listing.Complete, listing.Cursor = keys[:limit], false, keys[limit-1]
	}
	for _, key := range keys {
		listing.Keys = append(listing.Keys, entry{key})
	}
	_ = json.NewEncoder(w).Encode(listing)
}
