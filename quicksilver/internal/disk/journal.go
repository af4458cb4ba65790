package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/foreshore-go/foreshore/internal/atomicfile"
	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// A commit to bbolt syncs twice, and writes a page for each key. So the root first appends its entries
// to a journal, with one sync of one run of bytes, and commits many at a time later.
//
// Two files take turns, and are overwritten in place, which spares the sync a change of size. Each has
// a header page, then entries after their lengths. What is left from an earlier turn does not continue
// the running hash. The header holds the last position that was synced: an entry that is bad before
// that position was damaged, and one after it was only torn by a crash.
const turnBytes = 1 << 20

var (
	journalNames = [2]string{"journal.0", "journal.1"}
	journalName  = []byte("journal")
)

// Journal makes entries durable until the database has them. Its methods run one at a time.
type Journal struct {
	dir    string
	files  [2]*os.File
	last   [2]uint64 // each file's last sequence number
	active int
	end    int64
	// hasDebris means that a failed append must be overwritten, or it could be replayed in the place of the next.
	hasDebris bool
	buffer    []byte
}

// NewJournal writes over what is in dir, once there is something to append.
func NewJournal(dir string) *Journal { return &Journal{dir: dir, end: pageBytes} }

// Append makes entries durable. saved is the sequence number that the database has reached. After
// ErrUncertain, it must not be called again.
func (j *Journal) Append(entries []*record.Entry, saved uint64) error {
	if other := 1 - j.active; j.end >= turnBytes && j.last[other] <= saved && !j.hasDebris {
		j.active, j.end = other, pageBytes
	}
	if j.files[j.active] == nil {
		if err := j.create(); err != nil {
			return err
		}
	}
	data, file, last := j.buffer[:0], j.files[j.active], entries[len(entries)-1]
	for _, entry := range entries {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(entry.Raw))), entry.Raw...)
	}
	if cap(data) <= 128<<10 {
		j.buffer = data
	}
	_, err := file.WriteAt(data, j.end)
	if j.hasDebris = err != nil; j.hasDebris {
		return err
	}
	if err := syncData(file); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	j.end, j.last[j.active] = j.end+int64(len(data)), last.Sequence

	// The next sync takes this along. If it is lost, the header only claims less than it could.
	var e codec.Encoder
	e.Int(formatVersion)
	last.Encode(&e)
	header := seal(journalName, e)
	_, _ = file.WriteAt(append([]byte{byte(len(header))}, header...), 0)
	return nil
}

func (j *Journal) create() error {
	file, err := os.OpenFile(filepath.Join(j.dir, journalNames[j.active]), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// In pages, or the kernel would cache it in larger pieces that cost more to sync.
	zeros := make([]byte, pageBytes)
	for at := int64(0); at < turnBytes && err == nil; at += pageBytes {
		_, err = file.WriteAt(zeros, at)
	}
	if err = errors.Join(err, file.Sync(), atomicfile.SyncDir(j.dir)); err != nil {
		file.Close()
		return err
	}
	j.files[j.active] = file
	return nil
}

// Close removes the files if the database has all that they hold.
func (j *Journal) Close(isAllSaved bool) {
	for i, file := range j.files {
		if file != nil {
			file.Close()
		}
		if isAllSaved {
			os.Remove(filepath.Join(j.dir, journalNames[i])) // one that stays is harmless
		}
	}
}

// ReadJournal returns the entries in dir's journal that follow head.
func ReadJournal(dir string, head record.Mark) ([]*record.Entry, error) {
	var runs [2][]*record.Entry
	var synced record.Position
	for i, name := range journalNames {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if len(data) < pageBytes {
			continue
		}
		if header := data[:256]; len(bytes.Trim(header, "\x00")) > 0 {
			d, err := openVersioned(journalName, header[1:1+int(header[0])])
			if err != nil {
				return nil, err
			}
			if mark := record.DecodeMark(d); mark.Compare(synced) > 0 {
				synced = mark.Position
			}
		}
		runs[i] = readRun(data[pageBytes:])
	}
	var entries []*record.Entry
	for _, entry := range slices.Concat(runs[0], runs[1], runs[0]) { // either file may be the older
		if entry.Follows(head) {
			entries, head = append(entries, entry), entry.Mark
		}
	}
	if head.Compare(synced) < 0 {
		return nil, corrupt("the journal breaks off after entry %d, though it was written up to %d", head.Sequence, synced.Sequence)
	}
	return entries, nil
}

func readRun(data []byte) (run []*record.Entry) {
	for len(data) > 4 && uint64(binary.BigEndian.Uint32(data)) <= uint64(len(data)-4) {
		end := 4 + int(binary.BigEndian.Uint32(data))
		entry, err := record.DecodeEntry(data[4:end])
		if err != nil {
			break
		}
		run, data = append(run, entry), data[end:]
	}
	return run
}
