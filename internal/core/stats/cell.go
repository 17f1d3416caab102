// Package stats turns events into statistics. It is the only place that does:
// workers, checkpoints, queries, audits and rebuilds all fold and merge here.
package stats

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// Stored lists the granularities that Redis and SQL hold, finest first.
var Stored = [...]calendar.Granularity{calendar.Hour, calendar.Day, calendar.Month}

// Key names a bucket, or one group's share of it.
type Key struct {
	Granularity calendar.Granularity
	Start       int64
	// Group is a JSON object of the grouped fields, or "" for the whole series.
	Group string
}

// Compare orders keys as SQL's primary keys do.
func (k Key) Compare(other Key) int {
	if order := cmp.Or(cmp.Compare(k.Granularity, other.Granularity), cmp.Compare(k.Start, other.Start)); order != 0 {
		return order
	}
	return strings.Compare(k.Group, other.Group)
}

// Cells holds the statistics of several buckets.
type Cells map[Key]*Cell

// At returns the cell for key, and adds an empty one if there is none.
func (c Cells) At(key Key) *Cell {
	cell := c[key]
	if cell == nil {
		// The group may be a part of a larger text, which the map must not keep alive.
		cell, key.Group = newCell(), strings.Clone(key.Group)
		c[key] = cell
	}
	return cell
}

// newCell makes room beside a cell for two ids as long as a UUID, which saves two
// allocations and a miss of the processor's cache for each event.
func newCell() *Cell {
	roomy := new(struct {
		Cell
		first, last [40]byte
	})
	roomy.First.ID, roomy.Last.ID = roomy.first[:0], roomy.last[:0]
	return &roomy.Cell
}

// Keys returns the keys in order.
func (c Cells) Keys() []Key {
	keys := slices.AppendSeq(make([]Key, 0, len(c)), maps.Keys(c))
	slices.SortFunc(keys, Key.Compare)
	return keys
}

// Reading is a value at its place in the order of events.
type Reading struct {
	Time  event.Time
	ID    []byte
	Value decimal.Decimal
}

// Compare orders readings by time, and ties by messageId.
func (r *Reading) Compare(other *Reading) int {
	if order := r.Time.Compare(other.Time); order != 0 {
		return order
	}
	return bytes.Compare(r.ID, other.ID)
}

// set copies other, so that r outlives the buffer that other was read from.
func (r *Reading) set(other *Reading) {
	r.Time, r.Value, r.ID = other.Time, other.Value, append(r.ID[:0], other.ID...)
}

// Kept returns a copy that outlives the buffer that r was read from.
func (r *Reading) Kept() (kept Reading) {
	kept.set(r)
	return kept
}

// Cell holds the statistics of a set of events. The zero value is no events.
type Cell struct {
	Count int64
	// Valued counts the events that have a number. Those below cover only them.
	Valued        int64
	Sum, Min, Max decimal.Decimal
	First, Last   Reading
	// Growth is the value of an increase series.
	Growth decimal.Decimal
	// Members is set in a unique series.
	Members *Members
	// extra is the state of a product, a percentile or a plug-in, or a meter's readings.
	extra extra
}

// Reset empties the cell, and keeps its memory.
func (c *Cell) Reset() {
	*c = Cell{First: Reading{ID: c.First.ID[:0]}, Last: Reading{ID: c.Last.ID[:0]}}
}

func (c *Cell) add(s *Sample) {
	c.Count++
	if s.HasValue {
		c.addValues(1, s.Value, s.Value, s.Value, &s.Reading, &s.Reading)
	}
}

func (c *Cell) addValues(n int64, sum, least, most decimal.Decimal, first, last *Reading) {
	fresh := c.Valued == 0
	c.Valued += n
	c.Sum = c.Sum.Add(sum)
	if fresh || least.Cmp(c.Min) < 0 {
		c.Min = least
	}
	if fresh || most.Cmp(c.Max) > 0 {
		c.Max = most
	}
	if fresh || first.Compare(&c.First) < 0 {
		c.First.set(first)
	}
	if fresh || last.Compare(&c.Last) > 0 {
		c.Last.set(last)
	}
}

// Merge adds other's events to c. It leaves other as it is and shares nothing
// with it. Only a plug-in can fail.
func (c *Cell) Merge(other *Cell) error {
	c.Count += other.Count
	c.Growth = c.Growth.Add(other.Growth)
	if other.Valued > 0 {
		c.addValues(other.Valued, other.Sum, other.Min, other.Max, &other.First, &other.Last)
	}
	if other.Members != nil {
		if c.Members == nil {
			c.Members = new(Members)
		}
		c.Members.merge(other.Members)
	}
	if other.extra == nil {
		return nil
	}
	if c.extra == nil {
		c.extra = other.extra.clone()
		return nil
	}
	return c.extra.merge(other.extra)
}

// WithoutMembers returns a view of c, for Merge, that lacks its distinct values.
func (c *Cell) WithoutMembers() *Cell {
	view := *c
	view.Members = nil
	return &view
}

// Withdraw takes s out of c, if that can be done without the other events:
// when s is neither an extreme nor an end, and c has no state but numbers.
func (c *Cell) Withdraw(s *Sample) bool {
	if c.extra != nil || c.Members != nil {
		return false
	}
	if s.HasValue {
		if s.Value.Cmp(c.Min) <= 0 || s.Value.Cmp(c.Max) >= 0 || s.Compare(&c.First) <= 0 || s.Compare(&c.Last) >= 0 {
			return false
		}
		c.Valued--
		c.Sum = c.Sum.Sub(s.Value)
	}
	c.Count--
	return true
}

// extra is state that the seven statistics cannot give.
type extra interface {
	clone() extra
	merge(other extra) error
	encode() []byte
	// value is false where there is none, or it is out of range.
	value(c *Cell) (decimal.Decimal, bool)
}
