package certs

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

const recordFormat = 1

// pauses follow each failure in a row. They allow five in the first hour, which is what Let's Encrypt does.
var pauses = [...]time.Duration{5 * time.Second, time.Minute, 5 * time.Minute, 20 * time.Minute, time.Hour}

// record is what the store has for a name.
type record struct {
	Format int `json:"format"`
	// Chain and Key are PEM from Directory, which was satisfied by Challenge.
	Chain     string `json:"chain,omitempty"`
	Key       string `json:"key,omitempty"`
	Directory string `json:"directory,omitempty"`
	Challenge string `json:"challenge,omitempty"`
	Retry     retry  `json:"retry,omitzero"`
}

// retry is the orders since the last success. It is stored, so that no restart shortens a pause.
type retry struct {
	// Settings identifies the acme section. Changing that ends the pause.
	Settings config.Hash `json:"settings"`
	Failures int         `json:"failures"`
	Error    string      `json:"error,omitempty"`
	After    time.Time   `json:"after"`
	// Unfinished counts the orders in a row whose outcome was never stored.
	Unfinished int `json:"unfinished,omitempty"`
}

// held is a record that is ready to serve. Its zero value is a name that was never ordered.
type held struct {
	record
	certificate *tls.Certificate
}

func (r record) encode() []byte {
	r.Format = recordFormat
	data, _ := json.Marshal(r) // these types cannot fail
	return data
}

func decodeRecord(data []byte, earlier held) (h held, err error) {
	switch err := json.Unmarshal(data, &h.record); {
	case err != nil && h.Format <= recordFormat: // a later format may give a key another type
		return h, err
	case h.Format != recordFormat:
		return h, fmt.Errorf("it has format %d, and this release reads %d", h.Format, recordFormat)
	case h.Chain == earlier.Chain:
		h.certificate = earlier.certificate
	case h.Chain != "":
		pair, err := tls.X509KeyPair([]byte(h.Chain), []byte(h.Key))
		if err != nil {
			return h, err
		}
		h.certificate = &pair
	}
	return h, nil
}

// request is a site's acme section, with its identity worked out once.
type request struct {
	config.ACME
	id config.Hash
}

func newRequest(a config.ACME) request {
	return request{a, sha256.Sum256(fmt.Appendf(nil, "%q %q %q", a.Directory, a.Email, a.Roots))}
}

func (h held) isValid(now time.Time) bool {
	return h.certificate != nil && now.Before(h.certificate.Leaf.NotAfter)
}

// renewal leaves a third of the lifetime for failures.
func (h held) renewal() time.Time {
	leaf := h.certificate.Leaf
	return leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore) / 3)
}

// due returns when to order. Zero means at once.
func (h held) due(r request, now time.Time) (at time.Time) {
	if h.certificate != nil && h.Directory == r.Directory {
		at = h.renewal()
	}
	// A pause far beyond the longest was set by a clock that was ahead, and could outlast the certificate.
	isCredible := h.Retry.After.Sub(now) <= 2*pauses[len(pauses)-1]
	if h.Retry.Settings == r.id && h.Retry.After.After(at) && isCredible {
		return h.Retry.After
	}
	return at
}

// pause returns how long to wait if the next order fails.
func (r retry) pause() time.Duration {
	return pauses[min(max(r.Failures+r.Unfinished, 0), len(pauses)-1)]
}
