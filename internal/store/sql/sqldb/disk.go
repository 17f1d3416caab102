package sqldb

import (
	"sync/atomic"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// diskCalm is longer than the rest between two tries of a failing checkpoint.
const diskCalm = 8 * time.Second

// disk remembers a disk's last failure. On a full one, small writes go on working
// while large ones fail, so a breaker would flap, and would stop a deletion that
// frees space. The fault ends with a write that works after a calm.
type disk struct{ last atomic.Pointer[diskFailure] }

type diskFailure struct {
	at  time.Time
	err error
}

func (d *disk) failed(database string, cause error) error {
	err := fault.New(fault.Unavailable, "cannot use %s; check the disk and its free space: %w", database, cause)
	d.last.Store(&diskFailure{at: time.Now(), err: err})
	return err
}

func (d *disk) wrote() {
	if last := d.last.Load(); last != nil && time.Since(last.at) > diskCalm {
		d.last.CompareAndSwap(last, nil)
	}
}

func (d *disk) err() error {
	if last := d.last.Load(); last != nil {
		return last.err
	}
	return nil
}
