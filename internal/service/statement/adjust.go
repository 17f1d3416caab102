package statement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/sdk/wire"
)

// nothing is the statistics of a group with no events.
var nothing = wire.Stats{Sum: "0"}

// adjuster lists today's figures less a statement's, where they differ: the
// statement's groups in its order, then new groups, then the total. The total is
// there whenever any group is, even if the changes cancel out.
type adjuster struct {
	*Statement
	next func() (wire.StatementLine, error, bool)
	// line is the first that has not been met today, and key its group's, or "" after the last.
	line wire.StatementLine
	key  string
	news List[wire.Adjustment]
}

func (a *adjuster) advance() error {
	line, err, more := a.next()
	if more && a.Fields == nil {
		a.Fields = slices.Sorted(maps.Keys(line.Group))
	}
	key := stats.GroupKey(a.Fields, line.Group)
	switch {
	case !more:
		key = ""
	case err == nil && key <= a.key:
		err = errors.New("its lines are out of order")
	}
	a.line, a.key = line, key
	if err != nil {
		return fmt.Errorf("the statement of %q for %s is damaged; restore statement_parts from a backup: %w", a.Head.SignCode, a.Head.ID, err)
	}
	return nil
}

// meet takes one group's figures of today. The groups come in order.
func (a *adjuster) meet(key string, today wire.Stats) error {
	for a.key != "" && a.key < key {
		if err := a.settle(nothing); err != nil {
			return err
		}
	}
	if a.key == key {
		return a.settle(today)
	}
	group, err := stats.ParseGroup(key)
	if a.Fields == nil {
		a.Fields = slices.Sorted(maps.Keys(group))
	}
	return cmp.Or(err, adjust(&a.news, group, today, nothing))
}

func (a *adjuster) settle(today wire.Stats) error {
	return cmp.Or(adjust(&a.Adjustments, a.line.Group, today, a.line.Stats), a.advance())
}

func (a *adjuster) finish(total wire.Stats) error {
	for a.key != "" {
		if err := a.settle(nothing); err != nil {
			return err
		}
	}
	if err := a.news.end(); err != nil {
		return err
	}
	for change, err := range a.news.All() {
		if err := cmp.Or(err, a.Adjustments.add(change)); err != nil {
			return err
		}
	}
	change, err := subtract(total, a.Head.Total)
	if err == nil && (changes(change) || a.Adjustments.items > 0) {
		err = a.Adjustments.add(change)
	}
	return cmp.Or(err, a.Adjustments.end())
}

func adjust(list *List[wire.Adjustment], group wire.Group, today, then wire.Stats) error {
	change, err := subtract(today, then)
	if err != nil || !changes(change) {
		return err
	}
	change.Group = group
	return list.add(change)
}

func changes(a wire.Adjustment) bool { return a.Count != 0 || a.Value != "0" || a.Sum != "0" }

func subtract(today, then wire.Stats) (wire.Adjustment, error) {
	value, valueErr := difference(today.Value, then.Value)
	sum, sumErr := difference(&today.Sum, &then.Sum)
	return wire.Adjustment{Value: value, Count: today.Count - then.Count, Sum: sum}, errors.Join(valueErr, sumErr)
}

// difference takes a missing figure as zero.
func difference(a, b *string) (string, error) {
	var terms [2]decimal.Decimal
	for i, text := range []*string{a, b} {
		if text != nil {
			var err error
			if terms[i], err = decimal.ParseTotal([]byte(*text)); err != nil {
				return "", err
			}
		}
	}
	return terms[0].Sub(terms[1]).String(), nil
}
