// Package peerauth signs requests between servers that share a secret, and their replies.
// It does not encrypt, and a request can be played again for as long as clocks may differ.
package peerauth

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	maxClockSkew   = 5 * time.Minute
	minSecretBytes = 16
	maxSecrets     = 8
	nonceBytes     = 16
	readTimeout    = 10 * time.Second
)

// ErrDeclined reports a request that the peer cannot take, though it is well.
var ErrDeclined = errors.New("the peer does not have the site, or the request is too large")

// Protocol is one kind of request: the body of a POST that holds the magic, the time in Unix
// milliseconds, a nonce, the payload, and an HMAC-SHA-256 of all those.
type Protocol struct {
	// Magic ends in the version.
	Magic, Path string
	MaxBytes    int
}

// Key signs one kind of message.
type Key []byte

func (k Key) mac(data []byte) []byte {
	h := hmac.New(sha256.New, k)
	h.Write(data)
	return h.Sum(nil)
}

// Sign appends a signature to data.
func (k Key) Sign(data []byte) []byte { return append(data, k.mac(data)...) }

// Verify returns what Sign was given.
func (k Key) Verify(signed []byte) (data []byte, ok bool) {
	end := len(signed) - sha256.Size
	if end < 0 || !hmac.Equal(k.mac(signed[:end]), signed[end:]) {
		return nil, false
	}
	return signed[:end], true
}

// forReply ties a reply to its request.
func (k Key) forReply(request []byte) Key {
	return k.mac(append([]byte("reply"), request[len(request)-sha256.Size:]...))
}

// Endpoint sends and accepts a protocol's requests. It is safe for concurrent use.
type Endpoint struct {
	protocol  Protocol
	keys      []Key // the first signs, and any verifies
	transport http.RoundTripper
}

// New checks the secrets. With none, it refuses every request. A nil transport means one that uses no proxy.
func New(p Protocol, secrets [][]byte, transport http.RoundTripper) (*Endpoint, error) {
	if len(secrets) > maxSecrets {
		return nil, fmt.Errorf("there are %d secrets: the limit is %d", len(secrets), maxSecrets)
	}
	if transport == nil {
		transport = ownTransport{&http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true}}
	}
	e := &Endpoint{protocol: p, transport: transport}
	for i, secret := range secrets {
		if len(secret) < minSecretBytes {
			return nil, fmt.Errorf("secret %d has %d bytes: it needs at least %d", i+1, len(secret), minSecretBytes)
		}
		e.keys = append(e.keys, Key(secret).mac([]byte("foreshore "+p.Magic)))
	}
	return e, nil
}

type ownTransport struct{ *http.Transport }

// Close closes the idle connections, unless the transport was given.
func (e *Endpoint) Close() {
	if own, ok := e.transport.(ownTransport); ok {
		own.CloseIdleConnections()
	}
}

// HasSecret reports whether it can send.
func (e *Endpoint) HasSecret() bool { return len(e.keys) > 0 }

func (e *Endpoint) seal(payload []byte, now time.Time) []byte {
	var nonce [nonceBytes]byte
	rand.Read(nonce[:])
	message := append(make([]byte, 0, len(payload)+64), e.protocol.Magic...)
	message = append(binary.BigEndian.AppendUint64(message, uint64(now.UnixMilli())), nonce[:]...)
	return e.keys[0].Sign(append(message, payload...))
}

func (e *Endpoint) open(message []byte, now time.Time) (payload []byte, reply Key, err error) {
	magic := e.protocol.Magic
	if !bytes.HasPrefix(message, []byte(magic)) {
		return nil, nil, fmt.Errorf("the request is not in version %d of the protocol", magic[len(magic)-1])
	}
	for _, key := range e.keys {
		data, ok := key.Verify(message)
		if !ok || len(data) < len(magic)+8+nonceBytes {
			continue
		}
		if sent := time.UnixMilli(int64(binary.BigEndian.Uint64(data[len(magic):]))); now.Sub(sent).Abs() > maxClockSkew {
			return nil, nil, fmt.Errorf("the request's time is more than %v from this server's", maxClockSkew)
		}
		return data[len(magic)+8+nonceBytes:], key.forReply(message), nil
	}
	return nil, nil, errors.New("the request is signed with none of this server's secrets")
}

// Send posts a request, which must be safe to repeat, to the server at base. The caller closes the body.
func (e *Endpoint) Send(ctx context.Context, base string, payload []byte) (body io.ReadCloser, reply Key, err error) {
	if !e.HasSecret() {
		return nil, nil, errors.New("there is no secret to sign with")
	}
	message := e.seal(payload, time.Now())
	if len(message) > e.protocol.MaxBytes {
		return nil, nil, ErrDeclined
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(base, "/")+e.protocol.Path, bytes.NewReader(message))
	if err != nil {
		return nil, nil, err
	}
	request.Header["Idempotency-Key"] = nil // lets net/http retry on a connection that had just closed
	request.Header["Accept-Encoding"] = []string{"identity"}
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, e.keys[0].forReply(message), nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 200))
	if response.StatusCode == http.StatusMisdirectedRequest {
		return nil, nil, ErrDeclined
	}
	return nil, nil, fmt.Errorf("refused with status %d: %q", response.StatusCode, bytes.TrimSpace(reason))
}

// Accept reads a request. If that is not authentic, it refuses it and returns a nil key.
func (e *Endpoint) Accept(w http.ResponseWriter, r *http.Request) (payload []byte, reply Key) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "this address is for other servers", http.StatusMethodNotAllowed)
		return nil, nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // failing that, the server's own applies
	message, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(e.protocol.MaxBytes)))
	if err != nil {
		http.Error(w, fmt.Sprintf("the request is cut off, or over %d bytes", e.protocol.MaxBytes), http.StatusBadRequest)
		return nil, nil
	}
	_ = control.SetReadDeadline(time.Time{})
	if payload, reply, err = e.open(message, time.Now()); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return nil, nil
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	return payload, reply
}

// Decline answers so that Send returns ErrDeclined.
func Decline(w http.ResponseWriter) { w.WriteHeader(http.StatusMisdirectedRequest) }
