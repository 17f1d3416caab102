package query

import (
	"encoding/base64"
	"math"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/event"
)

// cursor is the last row of a page: its time, and its group, id or name.
type cursor struct {
	set  bool
	time event.Time
	key  string
}

func (c cursor) String() string {
	var w packed.Writer
	c.time.Pack(&w)
	w.Text(c.key)
	return base64.RawURLEncoding.EncodeToString(w.Buf)
}

func parseCursor(text string) (cursor, error) {
	if text == "" {
		return cursor{time: event.Time{Sec: math.MinInt64}}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	r := packed.NewReader(data)
	c := cursor{set: true, time: event.UnpackTime(r), key: r.Text()}
	if err != nil || r.Err() != nil || r.More() || c.time.Sec < earliest.Sec || c.time.Sec > latest.Sec {
		return c, fault.Field("cursor", "%.40q is not the next of an earlier reply", text)
	}
	return c, nil
}
