package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/tetratelabs/wazero"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// maxTraps is how many instances one Fold may lose, since each takes
// milliseconds to replace.
const maxTraps = 32

// errNotTried is the failure of the events that a batch had no time left for.
var errNotTried = errors.New("not tried, since it was too slow or crashed too often on other events of the batch; retry the rejects")

// Module is a compiled aggregator. It is safe for concurrent use. An empty
// state stands for no events.
//
// An error of kind fault.Invalid is the plug-in's fault; the other is ErrClosed.
type Module struct {
	host    *Host
	runtime wazero.Runtime
	code    wazero.CompiledModule
	idle    chan *instance
	// open is held by each call, so that Close never frees running code.
	open   sync.RWMutex
	closed bool
}

// Input is an event, and its value after any transform.
type Input struct {
	Event    *event.Event
	Value    decimal.Decimal
	HasValue bool
}

func blame(err error) error {
	if err == nil || errors.Is(err, ErrClosed) {
		return err
	}
	return fault.New(fault.Invalid, "plug-in: %w", err)
}

// Fold returns the state of the events, leaving out those on which the plug-in
// fails, crashes or spins; failed has their errors by index. Once the batch's
// time is used up, the events not yet folded fail too.
func (m *Module) Fold(events []Input) (state []byte, failed map[int]error, err error) {
	ticksLeft := int64((foldTime + eventTime*time.Duration(len(events))) / tick)
	traps := 0
	fail := func(from, to int, cause error) {
		if failed == nil {
			failed = map[int]error{}
		}
		for cause = blame(cause); from < to; from++ {
			failed[from] = cause
		}
	}
	// A failure may leave a state half changed. So the run before it is folded
	// again by itself, and so is the run after it.
	type run struct{ start, end int }
	for runs := []run{{0, len(events)}}; len(runs) > 0; {
		start, end := runs[len(runs)-1].start, runs[len(runs)-1].end
		runs = runs[:len(runs)-1]
		if start == end {
			continue
		}
		if ticksLeft <= 0 || traps >= maxTraps {
			fail(start, end, errNotTried)
			continue
		}
		x := &exchange{events: events[start:end], allowed: ticksLeft}
		part, err := m.call(exportFold, x)
		ticksLeft -= x.spent.Load()
		if _, trapped := errors.AsType[trapError](err); trapped {
			traps++
		}
		if err == nil {
			if part, err = m.merge(state, part); err == nil {
				state = part
				continue
			}
		}
		if errors.Is(err, ErrClosed) {
			return nil, nil, err
		}
		if i, atEvent := x.current(); atEvent {
			fail(start+i, start+i+1, err)
			runs = append(runs, run{start + i + 1, end}, run{start, start + i})
		} else {
			fail(start, end, err) // no one event is at fault, as when the state is too large
		}
	}
	return state, failed, nil
}

// Merge returns the state of the events of both a and b.
func (m *Module) Merge(a, b []byte) ([]byte, error) {
	merged, err := m.merge(a, b)
	return merged, blame(err)
}

func (m *Module) merge(a, b []byte) ([]byte, error) {
	switch {
	case len(a) == 0:
		return b, nil
	case len(b) == 0:
		return a, nil
	}
	return m.call(exportMerge, &exchange{states: [2][]byte{a, b}})
}

// Value returns a state's value, rounded as a quotient is, or false if it has none.
func (m *Module) Value(state []byte) (decimal.Decimal, bool, error) {
	reply, err := m.call(exportValue, &exchange{states: [2][]byte{state}})
	if err != nil || len(reply) == 0 {
		return decimal.Decimal{}, false, blame(err)
	}
	above, below, _ := strings.Cut(string(reply), "/")
	var numerator, denominator apd.BigInt
	_, aboveOK := numerator.SetString(above, 10)
	if _, belowOK := denominator.SetString(below, 10); !aboveOK || !belowOK {
		return decimal.Decimal{}, false, blame(fmt.Errorf("its value %.80q is not a fraction such as 7/2", reply))
	}
	value, err := decimal.FromFraction(&numerator, &denominator)
	return value, err == nil, blame(err)
}

// Close waits for running calls and frees the module. It is safe to call twice.
func (m *Module) Close() {
	m.open.Lock()
	defer m.open.Unlock()
	m.closed = true
	m.host.modules.Delete(m)
	_ = m.runtime.Close(context.Background()) // it holds only memory
}
