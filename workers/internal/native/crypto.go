package native

import (
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
)

// random is random(bytes), which fills them.
func (n natives) random(args *engine.Arguments) (engine.Value, error) {
	if !args[0].IsString() { // whose memory is not to be written
		n.WithBytes(args[0], func(data []byte) { _, _ = rand.Read(data) })
	}
	return engine.Undefined, nil
}

var hashes = map[string]func() hash.Hash{
	"MD5": md5.New, "SHA-1": sha1.New, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New,
}

// digest is digest(hash, bytes, key), which returns an ArrayBuffer. With a key, it is an HMAC.
func (n natives) digest(args *engine.Arguments) (engine.Value, error) {
	name := n.String(args[0])
	newHash := hashes[name]
	if newHash == nil {
		return engine.Undefined, fmt.Errorf("the hash %.40q is not supported", name)
	}
	h := newHash()
	n.WithBytes(args[2], func(key []byte) {
		if key != nil {
			h = hmac.New(newHash, bytes.Clone(key))
		}
	})
	n.WithBytes(args[1], func(data []byte) { h.Write(data) })
	return n.NewBuffer(h.Sum(nil)), nil
}
