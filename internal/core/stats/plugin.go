package stats

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/rollupd/rollupd/internal/core/decimal"
)

// ErrPluginMerge wraps a plug-in's failure to merge two of its states.
var ErrPluginMerge = errors.New("the plug-in could not merge")

// A plug-in's time limit holds for one leaf. This bounds a batch of many leaves
// that it spins on.
const failurePatience = 10 * time.Second

var errNotTried = errors.New("not tried, because the plug-in took too long to fail on the events beside it")

// Aggregator is a user's logic, whose state is opaque here.
type Aggregator interface {
	// Fold returns the state of the samples that it did not fail on.
	Fold(samples []*Sample) (state []byte, failed map[int]error, err error)
	Merge(a, b []byte) ([]byte, error)
	Value(state []byte) (decimal.Decimal, bool, error)
}

type pluginState struct {
	aggregator Aggregator
	state      []byte
}

func (f *Folder) addWithPlugin(samples []*Sample) (map[*Sample]error, error) {
	byLeaf := map[Key][]*Sample{}
	for _, s := range samples {
		key := f.Leaf(s)
		byLeaf[key] = append(byLeaf[key], s)
	}
	failed := map[*Sample]error{}
	var spentOnFailures time.Duration
	for key, members := range byLeaf {
		if spentOnFailures > failurePatience {
			for _, s := range members {
				failed[s] = fmt.Errorf("%s: %w", f.logic.LogicType, errNotTried)
			}
			continue
		}
		started := time.Now()
		state, failures, err := f.logic.aggregator.Fold(members)
		if err != nil {
			return nil, err
		}
		if len(failures) > 0 {
			spentOnFailures += time.Since(started)
		}
		folded := Cell{extra: &pluginState{f.logic.aggregator, state}}
		for i, s := range members {
			if failures[i] != nil {
				failed[s] = fmt.Errorf("%s: %w", f.logic.LogicType, failures[i])
			} else {
				folded.add(s)
			}
		}
		if folded.Count == 0 {
			continue
		}
		if err := f.Leaves.At(key).Merge(&folded); err != nil {
			return nil, err
		}
	}
	return failed, nil
}

// A state is replaced and never changed in place, so a clone can share it.
func (p *pluginState) clone() extra { return &pluginState{p.aggregator, p.state} }

func (p *pluginState) merge(other extra) error {
	merged, err := p.aggregator.Merge(p.state, other.encode())
	if err != nil {
		return fmt.Errorf("%w: %w", ErrPluginMerge, err)
	}
	p.state = merged
	return nil
}

func (p *pluginState) encode() []byte { return p.state }

func (l *Logic) decodePlugin(data []byte) extra { return &pluginState{l.aggregator, bytes.Clone(data)} }

func (p *pluginState) value(*Cell) (decimal.Decimal, bool) {
	value, found, err := p.aggregator.Value(p.state)
	return value, found && err == nil
}
