package regex

import (
	"cmp"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/foreshore-go/foreshore/regex/internal/pool"
)

// Options configures a [Regexp] or a [Set]. The zero value is a safe default.
type Options struct {
	// Bytes makes each byte of the pattern and of the text one character, as in
	// Latin-1, so that `\xff` matches the byte 0xFF and `.` matches one byte.
	// Otherwise both are UTF-8.
	Bytes bool

	// ScanBytes is the most bytes that one scan may use. Less makes scans
	// slower, and never wrong. The default is 16 MiB, or MemoryBytes if that is less.
	ScanBytes int

	// MemoryBytes is the most bytes that all scans of this Regexp or Set may use
	// together. It allows MemoryBytes/ScanBytes scans at once, up to 4,096, and
	// others wait. The default allows two for each processor, and at least four.
	MemoryBytes int
}

const (
	defaultScanMemory = 16 << 20
	maxScans          = 4096
)

// engine is a compiled pattern or set whose scans need a Scratch.
type engine[Scratch any] interface {
	FixedBytes() int
	NewScratch(cacheBytes int) *Scratch
}

func newPool[Scratch any](e engine[Scratch], opts Options) (*pool.Pool[Scratch], error) {
	if opts.ScanBytes < 0 || opts.MemoryBytes < 0 {
		return nil, fmt.Errorf("regex: ScanBytes (%d) and MemoryBytes (%d) must not be negative", opts.ScanBytes, opts.MemoryBytes)
	}
	scanMemory, scans := cmp.Or(opts.ScanBytes, defaultScanMemory), max(2*runtime.GOMAXPROCS(0), 4)
	if opts.MemoryBytes > 0 {
		if opts.ScanBytes > opts.MemoryBytes {
			return nil, fmt.Errorf("regex: MemoryBytes (%d) is less than ScanBytes (%d)", opts.MemoryBytes, opts.ScanBytes)
		}
		scanMemory = min(scanMemory, opts.MemoryBytes)
		scans = opts.MemoryBytes / scanMemory
	}
	cacheBytes := scanMemory - e.FixedBytes()
	if cacheBytes < 0 {
		return nil, fmt.Errorf("regex: a scan needs at least %d bytes, and ScanBytes allows %d", e.FixedBytes(), scanMemory)
	}
	cacheBytes -= cacheBytes / 64 // the heap rounds sizes up
	return pool.New(min(scans, maxScans), func() *Scratch { return e.NewScratch(cacheBytes) }), nil
}

// bytesOf views s without copying it. No engine writes to its text or keeps it.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
