// Package spelling reads numbers and times as people and spreadsheets write
// them. A cell such as 1,234 or 03/04/2024 has two readings, so clues are
// gathered over a whole column, and one reading is then applied to all of it.
package spelling

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Mark is the character between a number's whole part and its decimals.
type Mark byte

// The two marks. Whichever is not the decimal mark may group thousands.
const (
	Point Mark = '.'
	Comma Mark = ','
)

func (m Mark) String() string {
	if m == Comma {
		return "comma"
	}
	return "point"
}

// Number is a cell taken apart, before its decimal mark is known.
type Number struct {
	// Unit is a currency sign, or a word beside the digits.
	Unit     string
	negative bool
	digits   string
	exponent string
}

// IsBlank reports whether a cell is empty or a usual way to say "no value".
func IsBlank(cell string) bool {
	if len(cell) > 4 || cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "-", "--", "–", "—", "n/a", "na", "null", "none", `\n`:
		return true
	}
	return false
}

// Plain reports whether a cell is digits with an optional minus and decimal
// point, with no leading zero. It also returns the digits after the point.
func Plain(cell string) (decimals int, ok bool) {
	cell = strings.TrimPrefix(cell, "-")
	whole := digitRun(cell)
	if whole == 0 || whole > 1 && cell[0] == '0' {
		return 0, false
	}
	if whole == len(cell) {
		return 0, true
	}
	if cell[whole] != '.' || !IsDigits(cell[whole+1:]) {
		return 0, false
	}
	return len(cell) - whole - 1, true
}

// IsDigits reports whether text is one or more ASCII digits.
func IsDigits(text string) bool { return text != "" && digitRun(text) == len(text) }

// IsASCII reports whether text has no byte above 127.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func digitRun(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

var typography = strings.NewReplacer("−", "-", "–", "-", "’", "'", "\u00a0", " ", "\u202f", " ", "\u2009", " ")

// typed undoes what word processors and input methods do to digits and signs.
func typed(cell string) string {
	if IsASCII(cell) {
		return cell
	}
	return typography.Replace(width.Fold.String(cell))
}

// SplitNumber takes apart a cell such as "-1.234,5", "($12)" or "3 kWh".
func SplitNumber(cell string) (Number, bool) {
	cell = typed(cell)
	start := 0
	for start < len(cell) && !isDigit(cell[start]) {
		start++
	}
	if start == len(cell) {
		return Number{}, false
	}
	end := start
	for i := start; i < len(cell); i++ {
		if c := cell[i]; isDigit(c) {
			end = i + 1
		} else if c != '.' && c != ',' && c != '\'' && c != ' ' {
			break
		}
	}
	if start > 0 && (cell[start-1] == '.' || cell[start-1] == ',') {
		start--
	}
	n := Number{digits: cell[start:end]}
	before, after := cell[:start], cell[end:]
	if len(after) > 1 && after[0]|0x20 == 'e' {
		sign := len(after[1:]) - len(strings.TrimLeft(after[1:], "+-"))
		if run := digitRun(after[1+sign:]); run > 0 {
			n.exponent, after = after[:1+sign+run], after[1+sign+run:]
		}
	}
	return n, before == "" && after == "" || n.readSurroundings(before, after)
}

// readSurroundings finds the sign and the unit, which may nest either way.
func (n *Number) readSurroundings(before, after string) bool {
	signs := 0
	if strings.Contains(before, "(") && strings.Contains(after, ")") {
		before, after = strings.Replace(before, "(", "", 1), strings.Replace(after, ")", "", 1)
		n.negative, signs = true, 1
	}
	for _, side := range []*string{&before, &after} {
		*side = strings.TrimSpace(*side)
		bare := strings.Trim(*side, "+-")
		signs += len(*side) - len(bare)
		n.negative = n.negative || len(bare) < len(*side) && strings.Contains(*side, "-")
		*side = strings.TrimSpace(bare)
	}
	n.Unit = before + after
	switch {
	case signs > 1 || before != "" && after != "":
		return false
	case before != "":
		isCode := len(before) == 3 && strings.Trim(before, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
		return isCode || len(before) <= 5 && n.HasCurrencySign()
	}
	first, _ := utf8.DecodeRuneInString(after)
	return after == "" || len(after) <= 12 && !strings.ContainsAny(after, " -+:") &&
		(unicode.IsLetter(first) || unicode.IsSymbol(first) || first == '%')
}

// HasCurrencySign reports whether the unit has a sign such as $ or €.
func (n Number) HasCurrencySign() bool {
	return strings.ContainsFunc(n.Unit, func(r rune) bool { return unicode.Is(unicode.Sc, r) })
}

// IsZero reports whether the number is 0 under either mark.
func (n Number) IsZero() bool { return !strings.ContainsAny(n.digits, "123456789") }

// Fits reports whether the number can be read with this decimal mark.
func (n Number) Fits(mark Mark) bool {
	whole := n.digits
	if at := strings.IndexByte(whole, byte(mark)); at >= 0 {
		if !IsDigits(whole[at+1:]) {
			return false
		}
		whole = whole[:at]
	}
	first := digitRun(whole)
	if first == len(whole) {
		return true
	}
	if first == 0 || first > 3 || whole[0] == '0' || n.exponent != "" {
		return false
	}
	// Groups have three digits, or two before the last as in India's 12,34,567.
	separator, size := whole[first], 0
	for rest := whole[first:]; rest != ""; rest = rest[1+size:] {
		size = digitRun(rest[1:])
		if rest[0] != separator || size != 3 && (size != 2 || separator != ',') {
			return false
		}
	}
	return size == 3
}

// Doubtful returns the mark in a number such as 1,234 or 1.234, where it may
// stand before decimals or group thousands. For any other number it returns 0.
func (n Number) Doubtful() Mark {
	at := len(n.digits) - 4
	if at < 1 || n.digits[at] != '.' && n.digits[at] != ',' || !n.Fits(Point) || !n.Fits(Comma) {
		return 0
	}
	return Mark(n.digits[at])
}

// Append appends the number as decimal.Parse takes it. The mark must fit.
func (n Number) Append(dst []byte, mark Mark) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	for i := range len(n.digits) {
		switch c := n.digits[i]; {
		case isDigit(c):
			dst = append(dst, c)
		case c == byte(mark) && i == 0:
			dst = append(dst, '0', '.')
		case c == byte(mark):
			dst = append(dst, '.')
		}
	}
	return append(dst, n.exponent...)
}

// LooksLikeNumber reports whether a cell is a number in any spelling.
func LooksLikeNumber(cell string) bool {
	n, ok := SplitNumber(cell)
	return ok && (n.Fits(Point) || n.Fits(Comma))
}

// Clue is the first cell of a column that showed something. Line 0 means none.
type Clue struct {
	Line int
	Cell string
}

// Found reports whether there was such a cell.
func (c Clue) Found() bool { return c.Line != 0 }

func (c *Clue) note(line int, cell string) {
	if !c.Found() {
		*c = Clue{line, strings.Clone(cell)}
	}
}

// NumberClues is what a column's cells say about its decimal mark.
type NumberClues struct {
	// Point and Comma can be read only with that mark.
	Point, Comma Clue
	// DoubtfulPoint and DoubtfulComma are like 1.234 and 1,234.
	DoubtfulPoint, DoubtfulComma Clue
	// Text is no number at all.
	Text Clue
	// whole and padded mean cells like 987 and like 12.500.
	whole, padded bool
}

// Add takes a cell into account.
func (c *NumberClues) Add(line int, cell string) {
	decimals, plain := Plain(cell)
	if plain && decimals == 0 {
		c.whole = c.whole || cell != "0"
		return
	}
	if plain && c.Point.Found() || IsBlank(cell) {
		return
	}
	n, ok := SplitNumber(cell)
	point, comma := ok && n.Fits(Point), ok && n.Fits(Comma)
	switch {
	case point && !comma:
		c.Point.note(line, cell)
	case comma && !point:
		c.Comma.note(line, cell)
	case !point:
		c.Text.note(line, cell)
	case n.Doubtful() == Point:
		c.DoubtfulPoint.note(line, cell)
		c.padded = c.padded || strings.HasSuffix(n.digits, "0")
	case n.Doubtful() == Comma:
		c.DoubtfulComma.note(line, cell)
	}
}

// SuggestsThousands reports whether there are cells like both 987 and 12.500.
// What pads its decimals would have written 987.000.
func (c *NumberClues) SuggestsThousands() bool { return c.whole && c.padded }

// Proven returns the mark if the cells prove one and not the other, or 0.
func (c *NumberClues) Proven() Mark {
	switch {
	case c.Point.Found() == c.Comma.Found():
		return 0
	case c.Point.Found():
		return Point
	}
	return Comma
}
