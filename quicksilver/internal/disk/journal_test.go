package disk

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

func entryAfter(m record.Mark, valueBytes int) *record.Entry {
	return record.Draft([]record.Op{{Key: []byte("k"), Value: make([]byte, valueBytes)}}, 0).Seal(m, 1, time.Now())
}

func marks(entries []*record.Entry) (marks []record.Mark) {
	for _, entry := range entries {
		marks = append(marks, entry.Mark)
	}
	return marks
}

func TestTheJournalHasEveryUnsavedEntryInBoundedFiles(t *testing.T) {
	dir := t.TempDir()
	j, saved := NewJournal(dir), record.NewHistory().Head
	defer j.Close(false)
	var unsaved []*record.Entry
	for i, head := 0, saved; i < 100; i++ {
		entry := entryAfter(head, 100<<10+i)
		require.NoError(t, j.Append([]*record.Entry{entry}, saved.Sequence))
		if head, unsaved = entry.Mark, append(unsaved, entry); len(unsaved) > 25 {
			saved, unsaved = unsaved[20].Mark, unsaved[21:]
		}
		replayed, err := ReadJournal(dir, saved)
		require.NoError(t, err)
		require.Equal(t, marks(unsaved), marks(replayed))
	}
	for _, name := range journalNames {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Less(t, info.Size(), int64(4<<20))
	}
}

func TestATornAppendIsDroppedAndADamagedOneIsReported(t *testing.T) {
	dir, start := t.TempDir(), record.NewHistory().Head
	path, j := filepath.Join(dir, journalNames[0]), NewJournal(dir)
	defer j.Close(false)
	first := entryAfter(start, 10)
	second := entryAfter(first.Mark, 10)
	var files [2][]byte
	for i, entry := range []*record.Entry{first, second} {
		require.NoError(t, j.Append([]*record.Entry{entry}, 0))
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		files[i] = data[:2*pageBytes]
	}
	read := func(data []byte) ([]record.Mark, error) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		entries, err := ReadJournal(dir, start)
		return marks(entries), err
	}

	end := int(j.end)
	torn := append([]byte(nil), files[0]...)
	copy(torn[pageBytes:], files[1][pageBytes:end-20])
	got, err := read(torn)
	require.NoError(t, err)
	assert.Equal(t, []record.Mark{first.Mark}, got)

	for offset := range end {
		if offset > int(files[1][0]) && offset < pageBytes {
			continue
		}
		files[1][offset] ^= 4
		_, err := read(files[1])
		require.ErrorIs(t, err, record.ErrCorrupt, offset)
		files[1][offset] ^= 4
	}
}
