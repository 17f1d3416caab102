package statement

import (
	"encoding/json"
	"errors"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/sdk/wire"
)

// nothing is the statistics of a group with no events.
var nothing = wire.Stats{Sum: "0"}

// adjustments lists today's figures less the statement's, where they differ:
// the statement's groups in its order, then new groups, then the total. The
// total is there whenever any group is, even if the changes cancel out.
func adjustments(issued wire.Statement, total wire.Stats, lines []wire.StatementLine) ([]wire.Adjustment, error) {
	type pair struct {
		group       wire.Group
		then, today wire.Stats
	}
	pairs := make([]pair, 0, len(issued.Lines)+1)
	position := make(map[string]int, len(issued.Lines))
	for _, line := range issued.Lines {
		position[groupKey(line.Group)] = len(pairs)
		pairs = append(pairs, pair{line.Group, line.Stats, nothing})
	}
	for _, line := range lines {
		if i, known := position[groupKey(line.Group)]; known {
			pairs[i].today = line.Stats
		} else {
			pairs = append(pairs, pair{line.Group, nothing, line.Stats})
		}
	}

	found := []wire.Adjustment{}
	for _, p := range pairs {
		if len(p.group) == 0 {
			continue // the total stands for the line of a series with no groups
		}
		change, err := subtract(p.today, p.then)
		if err != nil {
			return nil, err
		}
		if changes(change) {
			change.Group = p.group
			found = append(found, change)
		}
	}
	change, err := subtract(total, issued.Total)
	if err != nil {
		return nil, err
	}
	if changes(change) || len(found) > 0 {
		found = append(found, change)
	}
	return found, nil
}

func changes(a wire.Adjustment) bool { return a.Count != 0 || a.Value != "0" || a.Sum != "0" }

// groupKey is the same for equal groups, since JSON sorts a map's keys.
func groupKey(group wire.Group) string {
	key, _ := json.Marshal(group) // a map of strings cannot fail
	return string(key)
}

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
