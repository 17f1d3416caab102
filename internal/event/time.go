package event

import (
	"cmp"
	"time"

	"github.com/rollupd/rollupd/internal/calendar"
	"github.com/rollupd/rollupd/internal/fault"
)

const wallLayout = "2006-01-02T15:04:05.999999999"

// Time is an instant. Unlike UnixNano, it does not wrap for any year.
type Time struct {
	Sec int64
	// Nanos is from 0 to 999,999,999, before 1970 too.
	Nanos int32
}

// TimeOf converts a time.Time.
func TimeOf(t time.Time) Time { return Time{t.Unix(), int32(t.Nanosecond())} }

// TimeOfMillis converts Unix milliseconds.
func TimeOfMillis(ms int64) Time {
	sec, rest := ms/1000, int32(ms%1000)
	if rest < 0 {
		sec, rest = sec-1, rest+1000
	}
	return Time{sec, rest * 1e6}
}

// Millis returns t in Unix milliseconds, rounded down.
func (t Time) Millis() int64 { return t.Sec*1000 + int64(t.Nanos/1e6) }

// UTC returns t as a time.Time.
func (t Time) UTC() time.Time { return time.Unix(t.Sec, int64(t.Nanos)).UTC() }

// Compare returns -1, 0 or 1 as t is before, equal to or after u.
func (t Time) Compare(u Time) int {
	if t.Sec != u.Sec {
		return cmp.Compare(t.Sec, u.Sec)
	}
	return cmp.Compare(t.Nanos, u.Nanos)
}

// Resolve turns a Local time into an instant in z, and holds it to MaxAhead of
// nowMs. It leaves any other event, and one that fails, as it is.
func (e *Event) Resolve(z *calendar.Zone, nowMs int64) error {
	if !e.Local {
		return nil
	}
	instants := z.Resolve(e.Time.Sec)
	switch len(instants) {
	case 0:
		return fault.Field("timestamp", "%s does not exist in %s, whose clocks skip it; add an offset", e.appendTime(nil), z.Name())
	case 1:
	default:
		return fault.Field("timestamp", "%s occurs twice in %s, whose clocks repeat it; add an offset", e.appendTime(nil), z.Name())
	}
	resolved := Time{instants[0], e.Time.Nanos}
	if resolved.Millis() > nowMs+MaxAhead.Milliseconds() {
		return e.tooFarAhead()
	}
	e.Time, e.Local = resolved, false
	return nil
}

// setTime reads the event's timestamp, once Arrival is set.
func (e *Event) setTime(text []byte) error {
	t, local, err := ParseTimestamp(text)
	if err != nil {
		return err
	}
	e.Time, e.Local = t, local
	allowed := MaxAhead
	if local {
		allowed += 14 * time.Hour // the easternmost zone; Resolve makes the exact check
	}
	if t.Millis() > e.Arrival+allowed.Milliseconds() {
		return e.tooFarAhead()
	}
	return nil
}

func (e *Event) tooFarAhead() error {
	return fault.Field("timestamp", "%s is more than 24 hours ahead; check the sender's clock and the unit", e.appendTime(nil))
}

func (e *Event) appendTime(dst []byte) []byte {
	if e.Local {
		return e.Time.UTC().AppendFormat(dst, wallLayout)
	}
	return e.Time.UTC().AppendFormat(dst, time.RFC3339Nano)
}
