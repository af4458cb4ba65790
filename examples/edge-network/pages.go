package main

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"sync"
)

// The shop's pages. Those that end in a slash take any name after it.
const (
	productPath = "/product/" // cached
	pricesPath  = "/prices"   // cached, and changed by a purge
	accountPath = "/account/" // private
	filmPath    = "/film/"    // private, and streamed for a second
	orderPath   = "/order/"   // a POST, which is echoed
	searchPath  = "/search"   // private
)

const filmSize = 96 << 10

var prose = sync.OnceValue(func() string {
	random := make([]byte, 1<<19)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // it cannot fail
	return hex.EncodeToString(random)
})

// page returns what the origin serves for a path, so that a visitor can check every byte.
// No two paths, or editions of one, have the same.
func page(path string, edition int64) string {
	title := fmt.Sprintln(path, "edition", edition)
	hash := int(crc32.ChecksumIEEE([]byte(title)) >> 1)
	size := 500 + hash%2000
	if strings.HasPrefix(path, filmPath) {
		size = filmSize
	} else if strings.HasPrefix(path, productPath) {
		size = 1000 + hash%20_000
	}
	return title + prose()[hash%(len(prose())-size):][:size]
}
