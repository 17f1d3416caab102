package journal

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// disk is a real folder whose operations fail, or wait, on request.
type disk struct {
	mu       sync.Mutex
	failures map[string]int
	calls    map[string]int
	// gate, if set, holds each sync until it can receive.
	gate chan struct{}
}

// fail makes the next n calls of one operation fail.
func (d *disk) fail(operation string, n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failures == nil {
		d.failures = map[string]int{}
	}
	d.failures[operation] = n
}

func (d *disk) attempt(operation string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calls == nil {
		d.calls = map[string]int{}
	}
	d.calls[operation]++
	if d.failures[operation] == 0 {
		return nil
	}
	d.failures[operation]--
	return syscall.ENOSPC
}

func (d *disk) create(path string) (file, error) {
	if err := d.attempt("create"); err != nil {
		return nil, err
	}
	f, err := createFile(path)
	return diskFile{f, d}, err
}

type diskFile struct {
	file
	disk *disk
}

func (f diskFile) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.disk.attempt("write"); err != nil {
		n, _ := f.file.WriteAt(data[:len(data)-1], offset)
		return n, err
	}
	return f.file.WriteAt(data, offset)
}

func (f diskFile) Sync() error {
	if f.disk.gate != nil {
		<-f.disk.gate
	}
	return f.disk.attempt("sync")
}

func (f diskFile) Truncate(size int64) error {
	if err := f.disk.attempt("truncate"); err != nil {
		return err
	}
	return f.file.Truncate(size)
}

func TestAppendWaitsForItsSyncAndSharesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{gate: make(chan struct{})}
		j, _ := open(t, t.TempDir(), Options{create: d.create})
		returned := make(chan error, 51)
		send := func() { returned <- j.Append([]byte("event"), 1, nil) }
		go send()
		synctest.Wait()
		for range 50 {
			go send()
		}
		for _, want := range []int{0, 1} {
			synctest.Wait()
			require.Len(t, returned, want)
			d.gate <- struct{}{}
		}
		for range 51 {
			require.NoError(t, <-returned)
		}
		assert.Equal(t, map[string]int{"create": 1, "write": 2, "sync": 2}, d.calls)
	})
}

func TestAFailingDiskKeepsNothingAndRecovers(t *testing.T) {
	for name, operations := range map[string][]string{
		"full":                      {"write"},
		"no room for a file":        {"write", "create"},
		"sync fails":                {"sync"},
		"sync and the undoing fail": {"sync", "truncate"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, d := t.TempDir(), &disk{}
			var log bytes.Buffer
			j, _ := open(t, dir, Options{create: d.create, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			want := put(t, j, "before")
			for _, operation := range operations {
				d.fail(operation, 1000)
			}
			for range 3 {
				err := j.Append([]byte("refused"), 1, func(uint64) { t.Error("a refused record was synced") })
				require.ErrorIs(t, err, syscall.ENOSPC)
			}
			for _, operation := range operations {
				d.fail(operation, 0)
			}
			want = append(want, put(t, j, "after")...)
			assert.Equal(t, "before", read(t, j, want[0]))
			require.NoError(t, j.Close())
			assert.Equal(t, 2, strings.Count(log.String(), "\n"), "one line for the fault and one for its end")

			j, recovered := open(t, dir, Options{})
			assert.Equal(t, want, recovered)
			assert.Empty(t, j.Damage())
		})
	}
}
