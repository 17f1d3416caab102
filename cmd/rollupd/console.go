package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// console is where a command reads and writes. Results go to out, and notes
// and progress to err.
type console struct {
	in       io.Reader
	out, err io.Writer
	// interactive means that err is a terminal.
	interactive bool
	// attended means that in is a terminal too, so a question can be answered.
	attended bool
}

func newConsole(in, out, err *os.File) *console {
	con := &console{in: in, out: out, err: err, interactive: term.IsTerminal(int(err.Fd()))}
	con.attended = con.interactive && term.IsTerminal(int(in.Fd()))
	if term.IsTerminal(int(out.Fd())) {
		con.out = withoutControls(out)
	}
	return con
}

// withoutControls guards a terminal against CSV and JSON, which must keep
// users' text as it is when they go to a file.
func withoutControls(w io.Writer) io.Writer {
	return transform.NewWriter(w, runes.Map(func(r rune) rune {
		if r != '\n' && steersTerminal(r) {
			return unicode.ReplacementChar
		}
		return r
	}))
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// printable writes control characters as escapes, such as \x1b.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if steersTerminal(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// printf writes one line of the result.
func (c *console) printf(format string, args ...any) {
	_, _ = fmt.Fprintln(c.out, printable(fmt.Sprintf(format, args...)))
}

// notef writes one line that is no part of the result.
func (c *console) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(c.err, printable(fmt.Sprintf(format, args...)))
}

func (c *console) json(v any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// stream copies a download to the result.
func (c *console) stream(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(c.out, body); err != nil {
		return fmt.Errorf("the output is incomplete: %w", err)
	}
	return nil
}

// progress returns a bar that shows only on a terminal. A total of -1 means unknown.
func (c *console) progress(what string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(c.err), progressbar.OptionSetVisibility(c.interactive),
		progressbar.OptionSetDescription(printable(what)), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())...)
}

// table aligns rows of cells.
type table struct {
	*tabwriter.Writer
	// out spares a system call for each cell.
	out *bufio.Writer
}

func (c *console) table(header ...any) table {
	out := bufio.NewWriter(c.out)
	t := table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), out}
	if len(header) > 0 {
		t.row(header...)
	}
	return t
}

// Flush writes the table.
func (t table) Flush() error {
	if err := t.Writer.Flush(); err != nil {
		return err
	}
	return t.out.Flush()
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(cellText(cell))
	}
	_, _ = fmt.Fprintln(t, strings.Join(texts, "\t"))
}

func cellText(cell any) string {
	switch v := cell.(type) {
	case *string:
		if v == nil {
			return "-"
		}
		return *v
	case *time.Time:
		if v == nil {
			return "-"
		}
		return cellText(*v)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case []string:
		return strings.Join(v, ",")
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(cell)
}

// output is the --format flag of the commands that print a table or JSON.
type output struct {
	Format string `enum:"table,json" default:"table" help:"Output: table or json."`
}

func (o output) wantsJSON() bool { return o.Format == "json" }

// timeRange is the --from and --to flags.
type timeRange struct {
	From string `placeholder:"TIME" help:"Start of the range: a timestamp, a date or a month, in the series' zone."`
	To   string `placeholder:"TIME" help:"End of the range, which is left out."`
}
