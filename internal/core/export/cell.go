// Package export writes rollups and events as CSV or NDJSON, as they come.
package export

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// guard in front of a cell makes a spreadsheet take it as text.
const guard = "'"

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

// Text returns a CSV cell that a spreadsheet will not run as a formula. A
// cell that already starts with the guard gets another, so that taking one
// off always gives the text back.
func Text(cell string) string {
	first, _ := utf8.DecodeRuneInString(cell)
	risky := strings.ContainsRune("=+-@＝＋－＠'", first) || unicode.IsSpace(first) || unicode.IsControl(first)
	if risky && !negativeNumber.MatchString(cell) {
		return guard + cell
	}
	return cell
}

// present is Text for a cell in which empty means absent: empty text is the
// guard alone.
func present(text string) string {
	if text == "" {
		return guard
	}
	return Text(text)
}

// exact is present for a cell that must come back byte for byte. Text with
// control characters becomes a JSON string, since CSV readers change line ends.
func exact(text []byte) string {
	cell := string(text)
	if strings.HasPrefix(cell, `"`) || strings.ContainsFunc(cell, unicode.IsControl) {
		quoted, _ := jsontext.AppendQuote(nil, text) // Counted events are valid UTF-8.
		return string(quoted)
	}
	return present(cell)
}

// ReadCell returns the text that a cell of an events CSV stands for.
func ReadCell(cell string) string {
	if strings.HasPrefix(cell, `"`) {
		if text, err := jsontext.AppendUnquote(nil, cell); err == nil {
			return string(text)
		}
	}
	return strings.TrimPrefix(cell, guard)
}
