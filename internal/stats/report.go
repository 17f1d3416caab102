package stats

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/decimal"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Report returns the cell's statistics as the API shows them.
func (l *Logic) Report(c *Cell) wire.Stats {
	report := wire.Stats{Count: c.Count, Sum: c.Sum.String(), Value: optional(l.Value(c))}
	if c.Valued > 0 {
		report.Min, report.Max = optional(c.Min, true), optional(c.Max, true)
		report.First, report.Last = optional(c.First.Value, true), optional(c.Last.Value, true)
		report.Avg = optional(c.avg())
	}
	return report
}

func optional(d decimal.Decimal, present bool) *string {
	if !present {
		return nil
	}
	return new(d.String())
}

// Differences names each statistic in which found departs from expected, and
// is empty where they agree.
func (l *Logic) Differences(expected, found *Cell) string {
	want, got := l.facts(expected), l.facts(found)
	var differences []string
	for i, fact := range want {
		if fact.text != got[i].text {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", fact.name, got[i].text, fact.text))
		}
	}
	if len(differences) == 0 && expected.Members != nil && found.Members != nil && !maps.Equal(expected.Members.Set, found.Members.Set) {
		return "the distinct values differ"
	}
	return strings.Join(differences, "; ")
}

type fact struct{ name, text string }

func (l *Logic) facts(c *Cell) [8]fact {
	text := func(d decimal.Decimal, present bool) string {
		if !present {
			return "none"
		}
		return d.String()
	}
	end := func(r *Reading) string { return r.Value.String() + " at " + string(r.appendPlace(nil)) }
	return [...]fact{
		{"value", text(l.Value(c))},
		{"count", strconv.FormatInt(c.Count, 10)},
		{"sum", c.Sum.String()},
		{"min", text(c.Min, c.Valued > 0)},
		{"max", text(c.Max, c.Valued > 0)},
		{"first", end(&c.First)},
		{"last", end(&c.Last)},
		{"the number of values", strconv.FormatInt(c.Valued, 10)},
	}
}
