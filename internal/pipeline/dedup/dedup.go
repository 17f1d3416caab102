// Package dedup is what a worker holds in order to know repeats: mirrors of the
// series' logs in Redis, and the filters of their runs in SQL. It can lose all of it
// at any time. apply.lua counts no batch that was checked against too little.
package dedup

import (
	"context"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/ids"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/scripts"
)

const (
	// mirrorBytes bounds the mirrors between their turns.
	mirrorBytes = 96 << 20
	// A mirror takes up to so much for each posting.
	bytesPerPosting = 24
	partsPerTrip    = 256
	// The filters of a series that has had no turn for this long are dropped.
	filtersIdle = time.Hour
)

// Memory holds the mirrors and filters of one node. It is safe for concurrent use,
// as long as each series has one turn at a time.
type Memory struct {
	stores *checkpoint.Stores
	// Budget bounds the bytes of the mirrors.
	Budget int64
	loads  sync.WaitGroup

	mu       sync.Mutex
	mirrors  *simplelru.LRU[string, *ids.Mirror]
	bytes    int64
	filters  map[string]*Filters
	prunedAt time.Time
}

// NewMemory returns a memory that holds nothing.
func NewMemory(stores *checkpoint.Stores) *Memory {
	m := &Memory{stores: stores, Budget: mirrorBytes, filters: map[string]*Filters{}}
	m.mirrors, _ = simplelru.NewLRU(math.MaxInt, func(_ string, mirror *ids.Mirror) { m.bytes -= mirror.Bytes() }) // fails only on a size below 1
	return m
}

// Wait returns once no filters are being read, which ends with their turns' context.
func (m *Memory) Wait() { m.loads.Wait() }

// TakeMirror returns the series' mirror if it is of this very state, or else nil. The
// caller has it until PutMirror.
func (m *Memory) TakeMirror(signCode string, state *series.State) *ids.Mirror {
	m.mu.Lock()
	mirror, found := m.mirrors.Peek(signCode)
	m.mirrors.Remove(signCode)
	m.mu.Unlock()
	switch {
	case found && mirror.Epoch == state.Log.Epoch && mirror.Token == state.Token && mirror.Span().From <= state.Log.Start:
		return mirror
	case state.LogLength() == 0:
		return emptyMirror(state)
	}
	return nil
}

func emptyMirror(state *series.State) *ids.Mirror {
	mirror := ids.NewMirror(state.Log.Start)
	mirror.Epoch, mirror.Token = state.Log.Epoch, state.Token
	return mirror
}

// PutMirror keeps a mirror for the series' next turn, in place of those unused longest.
func (m *Memory) PutMirror(signCode string, mirror *ids.Mirror) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mirrors.Add(signCode, mirror)
	for m.bytes += mirror.Bytes(); m.bytes > m.Budget; {
		m.mirrors.RemoveOldest()
	}
}

// FairLog is the length of log whose mirror a series can expect to keep.
func (m *Memory) FairLog() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bytes < m.Budget/2 {
		return math.MaxInt64
	}
	return m.Budget / 2 / bytesPerPosting / int64(m.mirrors.Len()+1)
}

// ReadMirror copies the log of a state that was read with this reader.
func (m *Memory) ReadMirror(ctx context.Context, signCode string, state *series.State, reader scripts.Version) (*ids.Mirror, error) {
	mirror, log := emptyMirror(state), &state.Log
	for mirror.Span().To < state.Postings {
		var names []any
		for at := mirror.Span().To; at < state.Postings && len(names) < partsPerTrip; at += log.PartSize {
			names = append(names, log.PartName(at))
		}
		parts, current, err := m.stores.Scripts.ReadLog(ctx, signCode, names)
		if err != nil {
			return nil, err
		}
		// Only a Redis that has the reader is known to have this state's history.
		if scripts.Version(current) != reader {
			return nil, scripts.ErrConflict
		}
		for _, part := range parts {
			if at := mirror.Span().To; int64(len(part)) != min(log.PartSize, state.Postings-at)*ids.FingerprintSize {
				return nil, fmt.Errorf("%w: part %s of the log of ids has %d bytes", packed.ErrDamaged, log.PartName(at), len(part))
			}
			mirror.Append(redis.ReadOnly(part))
		}
	}
	return mirror, nil
}

// Filters returns those that are held for a series, which may be none.
func (m *Memory) Filters(signCode string, state *series.State) *Filters {
	now := m.stores.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.prunedAt) > filtersIdle/10 {
		m.prunedAt = now
		maps.DeleteFunc(m.filters, func(_ string, f *Filters) bool { return now.Sub(f.usedAt) > filtersIdle })
	}
	f := m.filters[signCode]
	if f == nil || f.epoch != state.Log.Epoch {
		f = &Filters{memory: m, signCode: signCode, epoch: state.Log.Epoch, deletedAt: state.DeletedAt}
		m.filters[signCode] = f
	}
	f.usedAt = now
	return f
}
