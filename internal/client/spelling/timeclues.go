package spelling

import (
	"fmt"
	"math/bits"
)

// TimeClues is what a column's cells say about its format.
type TimeClues struct {
	// dayFirst and monthFirst can be read only in that order, and doubtful in both.
	dayFirst, monthFirst, doubtful Clue
	// shortYear is like 14-03-24, which may also start with its year.
	shortYear    Clue
	notYearFirst bool
	// firsts and lasts have a bit for each value seen in a shortYear date.
	firsts, lasts uint64
	separator     byte
	// epochs, compacts and serials count the cells that are one number.
	epochs, compacts, serials int
	// spanEnds has a bit for the second hour of each cell like "… 10:00-11:00",
	// and offsets means that one of those is not after the first.
	spanEnds uint64
	offsets  bool
}

// Add takes a cell into account.
func (c *TimeClues) Add(line int, cell string) {
	if from, to, isSpan := clockSpan(cell); isSpan {
		hour := atoi(to[:2])
		if to == "00:00" && from >= "22" {
			hour = 24
		}
		c.spanEnds |= 1 << min(hour, 24)
		c.offsets = c.offsets || to <= from && hour != 24
	}
	if isISO(cell) {
		return
	}
	switch numericKind(cell) {
	case epoch:
		c.epochs++
	case compact:
		c.compacts++
	case serial:
		c.serials++
	default:
		start, end, ok := scanEnds(cell)
		for _, p := range [...]pieces{start, end} {
			if ok && p.needsOrder() {
				c.addDate(line, cell, p)
			}
		}
	}
}

func (c *TimeClues) addDate(line int, cell string, p pieces) {
	a, b, last := atoi(p.numbers[0]), atoi(p.numbers[1]), atoi(p.numbers[2])
	c.separator = p.separator
	switch {
	case a > 12 && b > 12 || a == 0 || b == 0:
		return
	case a > 12:
		c.dayFirst.note(line, cell)
	case b > 12:
		c.monthFirst.note(line, cell)
	case a != b:
		c.doubtful.note(line, cell)
	}
	if len(p.numbers[0]) != 2 || b > 12 || last < 1 || last > 31 {
		c.notYearFirst = true
		return
	}
	c.shortYear.note(line, cell)
	c.firsts |= 1 << (a % 64)
	c.lasts |= 1 << last
}

// Format completes what the user gave from the clues. Where they leave two
// readings, its error names the flag that settles it.
func (c *TimeClues) Format(given TimeFormat) (TimeFormat, error) {
	f := given
	// A place has two offsets at most, and none is above 14 hours.
	f.clockSpans = !c.offsets && (bits.OnesCount64(c.spanEnds) > 2 || c.spanEnds>>(maxOffsetHours+1) != 0)
	if f.numeric == "" {
		switch most := max(c.epochs, c.compacts, c.serials); most {
		case 0:
		case c.epochs:
			f.numeric = epoch
		case c.compacts:
			f.numeric = compact
		default:
			f.numeric = serial
		}
	}
	if f.order != "" || f.pattern.text != "" || c.separator == 0 {
		return f, nil
	}
	// Spreadsheets put a short year last. It may be first where dashes suggest
	// ISO order, or where the last number changes more often than the first.
	if c.shortYear.Found() && !c.notYearFirst && (c.separator == '-' || bits.OnesCount64(c.lasts) > bits.OnesCount64(c.firsts)) {
		return f, fmt.Errorf("%q on line %d may start or end with its year; add --time-format ymd, dmy or mdy", c.shortYear.Cell, c.shortYear.Line)
	}
	switch {
	case c.dayFirst.Found() && c.monthFirst.Found():
		return f, fmt.Errorf("%q on line %d has the day first, but %q on line %d the month; mend the file, or choose with --time-format dmy or mdy",
			c.dayFirst.Cell, c.dayFirst.Line, c.monthFirst.Cell, c.monthFirst.Line)
	case c.monthFirst.Found():
		f.order = monthFirst
	case c.dayFirst.Found() || !c.doubtful.Found() || c.separator == '.': // No country writes month.day.year.
		f.order = dayFirst
	default:
		return f, fmt.Errorf("%q on line %d may have the day or the month first; add --time-format dmy or --time-format mdy", c.doubtful.Cell, c.doubtful.Line)
	}
	return f, nil
}
