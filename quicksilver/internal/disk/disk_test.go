package disk

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

const maxBytes = 64 << 20

var keepAll = Retention{MaxBytes: maxBytes}

func create(t *testing.T) (*File, string) {
	path := filepath.Join(t.TempDir(), "data.db")
	builder, err := NewBuilder(path, maxBytes, record.Summary{History: record.NewHistory()})
	require.NoError(t, err)
	require.NoError(t, builder.Finish(Local{}))
	file, err := Open(path, maxBytes)
	require.NoError(t, err)
	return file, path
}

func commit(t *testing.T, f *File, at time.Time, keep Retention, ops ...record.Op) {
	f.Tidy()
	require.NoError(t, f.Commit([]*record.Entry{record.Draft(ops, 0).Seal(f.Current().Head, 1, at)}, Local{}, keep))
}

// churn makes random changes, and returns the data that they leave.
func churn(t *testing.T, f *File, commits, keys int) map[string]string {
	model, random := map[string]string{}, rand.New(rand.NewPCG(3, 4))
	for i := range commits {
		var ops []record.Op
		for range 1 + random.IntN(keys/5) {
			key, value := fmt.Sprint("key-", random.IntN(keys)), fmt.Sprintf("%0*d", random.IntN(60), i)
			op := record.Op{Key: []byte(key), Value: []byte(value), Deleted: random.IntN(10) < 1+i%7}
			if ops, model[key] = append(ops, op), value; op.Deleted {
				delete(model, key)
			}
		}
		commit(t, f, time.Now(), Retention{MaxBytes: 8 << 10}, ops...)
	}
	return model
}

func readAll(path string) (data map[string]string, head record.Mark, err error) {
	file, err := Open(path, maxBytes)
	if err != nil {
		return nil, head, err
	}
	defer file.Close()
	data, r := map[string]string{}, file.Current()
	if err = r.CheckData(func(key, value []byte) { data[string(key)] = string(value) }); err == nil {
		err = r.CheckLog()
	}
	return data, r.Head, err
}

func TestAFileThatWasChangedAtRandomPassesEveryCheck(t *testing.T) {
	file, path := create(t)
	model := churn(t, file, 150, 20_000)
	for i := range 20_000 {
		key := fmt.Sprint("key-", i)
		value, exists, err := file.Current().AppendValue(nil, key)
		if want, ok := model[key]; err != nil || exists != ok || string(value) != want {
			t.Fatalf("%s: %q, %v, %v", key, value, exists, err)
		}
	}
	require.NoError(t, file.Close())
	data, _, err := readAll(path)
	require.NoError(t, err)
	assert.Equal(t, model, data)
}

func TestAFlippedBitIsFoundOrHarmless(t *testing.T) {
	file, path := create(t)
	model := churn(t, file, 12, 300)
	head := file.Current().Head
	size := int(file.Current().FileBytes)
	require.NoError(t, file.Close())
	clean, err := os.ReadFile(path)
	require.NoError(t, err)
	clean = clean[:size]

	found, random, stride := 0, rand.New(rand.NewPCG(5, 6)), 1
	if testing.Short() {
		stride = 9
	}
	for offset := 0; offset < size; offset += stride {
		// Every byte of the pages' headers and first elements, and a sample of the rest.
		if offset%pageBytes >= 80 && random.IntN(400) > 0 {
			continue
		}
		bit := byte(1) << random.IntN(8)
		clean[offset] ^= bit
		require.NoError(t, os.WriteFile(path, clean, 0o600))
		clean[offset] ^= bit
		data, got, err := readAll(path)
		if err != nil {
			require.Regexp(t, "corrupt|log is damaged", err.Error(), "offset %d", offset)
			found++
			continue
		}
		require.Equal(t, head, got, "offset %d", offset)
		require.Equal(t, model, data, "offset %d", offset)
	}
	assert.Greater(t, found, 400/stride)
}

func TestAFileThatIsCutShortIsCorrupt(t *testing.T) {
	file, path := create(t)
	churn(t, file, 5, 300)
	size := file.Current().FileBytes
	require.NoError(t, file.Close())
	for _, size := range []int64{size - 1, 3 * pageBytes, 100, 0} {
		require.NoError(t, os.Truncate(path, size))
		_, _, err := readAll(path)
		assert.ErrorIs(t, err, record.ErrCorrupt, size)
	}
}

func edit(t *testing.T, path string, f func(*bbolt.Tx) error) {
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(f))
	require.NoError(t, db.Close())
}

func TestAnItemThatIsWholeButOutOfDateIsFound(t *testing.T) {
	file, path := create(t)
	commit(t, file, time.Now(), keepAll, record.Op{Key: []byte("k"), Value: []byte("new")})
	require.NoError(t, file.Close())
	edit(t, path, func(tx *bbolt.Tx) error {
		return tx.Bucket(dataBucket).Put([]byte("k"), seal([]byte("k"), []byte("old")))
	})
	_, _, err := readAll(path)
	assert.ErrorContains(t, err, "digest")
}

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	file, path := create(t)
	require.NoError(t, file.Close())
	var later codec.Encoder
	later.Int(formatVersion + 1)
	edit(t, path, func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(stateKey, seal(stateKey, later)) })
	_, _, err := readAll(path)
	assert.ErrorIs(t, err, ErrVersion)
	assert.NotErrorIs(t, err, record.ErrCorrupt)
}

func TestTrimming(t *testing.T) {
	start := time.Unix(1000, 0)
	op := record.Op{Key: []byte("k"), Value: make([]byte, 939)} // an entry of 1,000 bytes
	for name, c := range map[string]struct {
		keep Retention
		base uint64
	}{
		"nothing":    {keepAll, 0},
		"by age":     {Retention{Since: start.Add(4 * time.Second), MaxBytes: maxBytes}, 4},
		"by size":    {Retention{MaxBytes: 3000}, 8},
		"everything": {Retention{None: true}, 10},
	} {
		t.Run(name, func(t *testing.T) {
			file, _ := create(t)
			defer file.Close()
			for i := range 10 {
				commit(t, file, start.Add(time.Duration(i)*time.Second), keepAll, op)
			}
			assert.Equal(t, c.base > 0, file.Current().Exceeds(c.keep))
			commit(t, file, start.Add(time.Minute), c.keep, op)
			r := file.Current()
			assert.Equal(t, c.base, r.LogBase.Sequence)
			assert.EqualValues(t, (11-c.base)*1000, r.LogBytes)
			assert.NoError(t, r.CheckLog())
			if _, err := r.Entries(0, 1); c.base > 0 {
				assert.ErrorIs(t, err, ErrTrimmed)
			}
		})
	}
}

func TestAReaderThatPinsTooMuchIsEndedAndWritesGoOn(t *testing.T) {
	file, _ := create(t)
	defer file.Close()
	op := record.Op{Key: []byte("k"), Value: make([]byte, 1<<20)}
	commit(t, file, time.Now(), Retention{MaxBytes: 1}, op)
	held := file.Current()
	require.True(t, held.Hold())
	for i := range 60 {
		commit(t, file, time.Now(), Retention{MaxBytes: 1}, op)
		if _, _, err := held.AppendValue(nil, "k"); i < 3 {
			require.NoError(t, err)
		} else if i > 30 {
			require.ErrorIs(t, err, ErrRevoked)
		}
	}
}
