//go:build linux

package faulttest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A fault strikes a process or its links, and returns what heals it.
type fault func(*tree, *process, *rand.Rand) (heal func())

var kinds = []struct {
	name   string
	strike fault
}{
	{"kill -9", kill},
	{"partition", partition},
	{"torn stream", tear},
	{"flipped byte in a stream", flipInStream},
	{"flipped bytes in a closed file", flipInClosedFile},
	{"flipped byte in an open file", flipInOpenFile},
	{"failing disk", failDisk},
}

func kill(t *tree, p *process, _ *rand.Rand) func() {
	t.kill(p)
	return func() { require.True(t.t, p.start(), "%s refused its files after a kill", p.name) }
}

func partition(t *tree, p *process, random *rand.Rand) func() {
	links := t.linksOf(p)
	links = links[random.IntN(2)*random.IntN(len(links)):]
	for _, l := range links {
		l.isCut.Store(true)
	}
	return func() {
		for _, l := range links {
			l.isCut.Store(false)
		}
	}
}

// distance is mostly short, and sometimes reaches well into a snapshot.
func distance(random *rand.Rand) int64 { return 1 + random.Int64N(100<<random.IntN(14)) }

func tear(t *tree, p *process, random *rand.Rand) func() {
	for _, l := range t.linksOf(p) {
		l.tearIn.Store(distance(random))
	}
	return func() {}
}

func flipInStream(t *tree, p *process, random *rand.Rand) func() {
	for _, l := range t.linksOf(p) {
		l.flipIn.Store(distance(random))
	}
	return func() {}
}

func (p *process) dataFile() string { return filepath.Join(p.opts.Dir, "data.db") }

func (p *process) flip(offset int, bit byte) {
	file, err := os.OpenFile(p.dataFile(), os.O_RDWR, 0)
	require.NoError(p.t, err)
	defer file.Close()
	var b [1]byte
	if _, err = file.ReadAt(b[:], int64(offset)); err == nil { // a snapshot may just have replaced it with a shorter one
		b[0] ^= bit
		_, err = file.WriteAt(b[:], int64(offset))
		require.NoError(p.t, err)
	}
}

// flipInClosedFile aims half of its flips at the heads of pages. The root has nobody to repair it, so
// when it refuses its file, that is put right.
func flipInClosedFile(t *tree, p *process, random *rand.Rand) func() {
	t.kill(p)
	offsets, bit := make([]int, 1+random.IntN(3)), byte(1)<<random.IntN(8)
	for i := range offsets {
		offsets[i] = random.IntN(1300)*4096 + random.IntN(64<<(6*random.IntN(2)))
		p.flip(offsets[i], bit)
	}
	return func() {
		if p.start() {
			return
		}
		require.Same(t.t, t.root, p, "only the root may refuse to open")
		t.corruptions++
		for _, offset := range offsets {
			p.flip(offset, bit)
		}
		require.True(t.t, p.start())
	}
}

func flipInOpenFile(t *tree, p *process, random *rand.Rand) func() {
	key, value := ballast(random.IntN(ballastKeys))
	text := []string{key, value[:11]}[random.IntN(2)]
	place, bit := random.IntN(len(text)), byte(1)<<random.IntN(8)
	data, err := os.ReadFile(p.dataFile())
	require.NoError(t.t, err)
	if at := bytes.Index(data, []byte(text)); at >= 0 {
		p.flip(at+place, bit)
	}
	return func() {}
}

// failDisk has the kernel refuse writes beyond an offset, so that commits fail at the start or in the middle.
func failDisk(t *tree, p *process, random *rand.Rand) func() {
	limit := func(bytes uint64) {
		require.NoError(t.t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(random.Uint64N(2) * random.Uint64N(8<<10<<random.IntN(11)))
	return func() { limit(unix.RLIM_INFINITY) }
}
