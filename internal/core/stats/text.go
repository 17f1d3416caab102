package stats

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
)

// Cached is a bucket as a Redis hash holds it: two readable fields.
type Cached struct {
	Cell *Cell
	// Start is the bucket's, and Changed the last write, in Unix seconds.
	Start, Changed int64
}

// Text returns the two fields' values: the sum, and the rest as name=value
// words. It leaves out Members, which only SQL holds.
func (b Cached) Text() (sum, rest []byte) {
	c := b.Cell
	rest = make([]byte, 0, 192+len(c.First.ID)+len(c.Last.ID))
	rest = strconv.AppendInt(append(rest, "count="...), c.Count, 10)
	if c.Valued > 0 {
		rest = c.Min.Append(append(rest, " min="...))
		rest = c.Max.Append(append(rest, " max="...))
		rest = c.First.Value.Append(append(rest, " first="...))
		rest = c.Last.Value.Append(append(rest, " last="...))
		rest = c.First.appendPlace(append(rest, " firstAt="...))
		rest = c.Last.appendPlace(append(rest, " lastAt="...))
	}
	if c.Valued != c.Count {
		rest = strconv.AppendInt(append(rest, " valued="...), c.Valued, 10)
	}
	if !c.Growth.IsZero() {
		rest = c.Growth.Append(append(rest, " increase="...))
	}
	rest = strconv.AppendInt(append(rest, " start="...), b.Start, 10)
	rest = strconv.AppendInt(append(rest, " changed="...), b.Changed, 10)
	if c.extra != nil {
		rest = base64.RawStdEncoding.AppendEncode(append(rest, " state="...), c.extra.encode())
	}
	return c.Sum.Append(nil), rest
}

// appendPlace writes seconds/nanoseconds/messageId.
func (r *Reading) appendPlace(dst []byte) []byte {
	dst = append(strconv.AppendInt(dst, r.Time.Sec, 10), '/')
	dst = append(strconv.AppendInt(dst, int64(r.Time.Nanos), 10), '/')
	return append(dst, url.QueryEscape(string(r.ID))...)
}

// textParser keeps the first fault, so that each word is one line of code.
type textParser struct{ err error }

func (p *textParser) check(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *textParser) integer(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	p.check(err)
	return n
}

func (p *textParser) decimal(text string) decimal.Decimal {
	d, err := decimal.ParseTotal([]byte(text))
	p.check(err)
	return d
}

func (p *textParser) place(text string, r *Reading) {
	sec, text, _ := strings.Cut(text, "/")
	nanos, text, _ := strings.Cut(text, "/")
	id, err := url.QueryUnescape(text)
	p.check(err)
	r.Time, r.ID = event.Time{Sec: p.integer(sec), Nanos: int32(p.integer(nanos))}, []byte(id)
}

// ParseCached is the inverse of Cached.Text.
func (l *Logic) ParseCached(sum, rest string) (Cached, error) {
	var p textParser
	c := &Cell{Sum: p.decimal(sum)}
	b := Cached{Cell: c}
	for word := range strings.SplitSeq(rest, " ") {
		switch name, text, _ := strings.Cut(word, "="); name {
		case "count":
			c.Count = p.integer(text)
			c.Valued = c.Count
		case "valued":
			c.Valued = p.integer(text)
		case "min":
			c.Min = p.decimal(text)
		case "max":
			c.Max = p.decimal(text)
		case "first":
			c.First.Value = p.decimal(text)
		case "last":
			c.Last.Value = p.decimal(text)
		case "firstAt":
			p.place(text, &c.First)
		case "lastAt":
			p.place(text, &c.Last)
		case "increase":
			c.Growth = p.decimal(text)
		case "start":
			b.Start = p.integer(text)
		case "changed":
			b.Changed = p.integer(text)
		case "state":
			data, err := base64.RawStdEncoding.DecodeString(text)
			p.check(err)
			p.check(l.decodeExtra(c, data))
		default:
			p.check(fmt.Errorf("%.40q is not a statistic", word))
		}
	}
	if p.err != nil || c.Count <= 0 || b.Changed == 0 {
		return b, fmt.Errorf("%w: sum %.60q with %.200q", packed.ErrDamaged, sum, rest)
	}
	return b, nil
}
