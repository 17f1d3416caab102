package stats

import (
	"fmt"
	"maps"
	"strings"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/sdk/wire"
)

// Report returns the cell's statistics as the API shows them.
func (l *Logic) Report(c *Cell) wire.Stats {
	value, hasValue := l.Value(c)
	avg, hasAvg := c.avg()
	texts := textsOf([...]decimal.Decimal{c.Sum, value, avg, c.Min, c.Max, c.First.Value, c.Last.Value})
	report := wire.Stats{Count: c.Count, Sum: texts[0]}
	if hasValue {
		report.Value = &texts[1]
	}
	if hasAvg {
		report.Avg, report.Min, report.Max, report.First, report.Last = &texts[2], &texts[3], &texts[4], &texts[5], &texts[6]
	}
	return report
}

// textsOf writes a report's numbers in two allocations, not two for each.
func textsOf(numbers [7]decimal.Decimal) *[7]string {
	buf := make([]byte, 0, 256)
	var ends [len(numbers) + 1]int
	for i, number := range numbers {
		buf = number.Append(buf)
		ends[i+1] = len(buf)
	}
	all, texts := string(buf), new([len(numbers)]string)
	for i := range texts {
		texts[i] = all[ends[i]:ends[i+1]]
	}
	return texts
}

// Differences names each statistic in which found departs from expected, and
// is empty where they agree.
func (l *Logic) Differences(expected, found *Cell) string {
	want, got := l.facts(expected), l.facts(found)
	var differences []string
	for i, fact := range want {
		if !fact.same(&got[i]) {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", fact.name, got[i].text(), fact.text()))
		}
	}
	if len(differences) == 0 && expected.Members != nil && found.Members != nil && !maps.Equal(expected.Members.Set, found.Members.Set) {
		return "the distinct values differ"
	}
	return strings.Join(differences, "; ")
}

type fact struct {
	name    string
	number  decimal.Decimal
	present bool
	// place is set for the first and the last.
	place *Reading
}

func (f *fact) same(other *fact) bool {
	return f.present == other.present && (!f.present || f.number.Cmp(other.number) == 0) && (f.place == nil || f.place.Compare(other.place) == 0)
}

func (f *fact) text() string {
	switch {
	case !f.present:
		return "none"
	case f.place != nil:
		return f.number.String() + " at " + string(f.place.appendPlace(nil))
	}
	return f.number.String()
}

func (l *Logic) facts(c *Cell) [8]fact {
	value, hasValue := l.Value(c)
	return [...]fact{
		{"value", value, hasValue, nil},
		{"count", decimal.FromInt(c.Count), true, nil},
		{"sum", c.Sum, true, nil},
		{"min", c.Min, c.Valued > 0, nil},
		{"max", c.Max, c.Valued > 0, nil},
		{"first", c.First.Value, true, &c.First},
		{"last", c.Last.Value, true, &c.Last},
		{"the number of values", decimal.FromInt(c.Valued), true, nil},
	}
}
