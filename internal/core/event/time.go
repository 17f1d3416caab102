package event

import (
	"cmp"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/packed"
	"github.com/rollupd/rollupd/internal/core/calendar"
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
	sec, err := e.instantIn(z)
	if err != nil {
		return err
	}
	resolved := Time{sec, e.Time.Nanos}
	if resolved.Millis() > nowMs+MaxAhead.Milliseconds() {
		return e.tooFarAhead()
	}
	e.setInstant(resolved.Sec)
	return nil
}

func (e *Event) setInstant(sec int64) {
	e.Local, e.Resolved, e.Offset, e.Time.Sec = false, true, int32(e.Time.Sec-sec), sec
}

// AsSent returns the event with its wall clock back in place of a resolved time.
func (e *Event) AsSent() *Event {
	if !e.Resolved {
		return e
	}
	sent := *e
	sent.Local, sent.Resolved, sent.Offset, sent.Time.Sec = true, false, 0, e.Time.Sec+int64(e.Offset)
	return &sent
}

// Relocate reads a resolved time again in another zone. It leaves any other
// event, and one that fails, as it is.
func (e *Event) Relocate(z *calendar.Zone) error {
	if !e.Resolved || z.Offset(e.Time.Sec) == int64(e.Offset) {
		return nil
	}
	sent := e.AsSent()
	sec, err := sent.instantIn(z)
	if err == nil {
		sent.setInstant(sec)
		*e = *sent
	}
	return err
}

// KeepTimeOf gives e the time of another event, as that was sent.
func (e *Event) KeepTimeOf(other *Event) {
	e.Time, e.Resolved, e.Offset = other.Time, other.Resolved, other.Offset
}

func (e *Event) instantIn(z *calendar.Zone) (int64, error) {
	switch instants := z.Resolve(e.Time.Sec); len(instants) {
	case 0:
		return 0, fault.Field("timestamp", "%s does not exist in %s, whose clocks skip it; add an offset", e.appendTime(nil), z.Name())
	case 1:
		return instants[0], nil
	default:
		return 0, fault.Field("timestamp", "%s occurs twice in %s, whose clocks repeat it; add an offset", e.appendTime(nil), z.Name())
	}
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

// Pack writes t.
func (t Time) Pack(w *packed.Writer) { w.Int(t.Sec); w.Int(int64(t.Nanos)) }

// UnpackTime is the inverse of Pack.
func UnpackTime(r *packed.Reader) Time { return Time{Sec: r.Int(), Nanos: int32(r.Int())} }
