package importer

import "github.com/rollupd/rollupd/internal/core/event"

// occurrence is which of the two instants a repeated local time stands for.
type occurrence int

const (
	unsettled occurrence = iota
	firstTime
	secondTime
)

// rowOrder settles the repeated hours of one series by the order of its rows,
// oldest or newest first. It is given every row's local time, and then asked
// about each repeated one in turn.
type rowOrder struct {
	previous event.Time
	// streak counts the rows so far that have the time previous.
	streak int
	// rises and falls count the steps between rows, but for those inside a run.
	rises, falls int
	runs         []*run
	// open is the run that the last row belongs to. awaited is the run before
	// the rows that have the time previous.
	open, awaited *run

	askedRuns, askedRows int
}

// run is the consecutive rows in one repeated hour.
type run struct {
	rows int
	// entry and exit are the directions of the steps into and out of it, or 0.
	entry, exit int
	// rises and falls count the steps inside it, and riseAt and fallAt the rows before the last.
	rises, falls, riseAt, fallAt int
	// usual is how many rows share a time just outside it, as with several meters.
	usual int
	// doubled counts its times that have twice the usual rows.
	doubled int
}

func (o *rowOrder) add(wall event.Time, repeated bool) {
	step := 0
	if o.streak > 0 {
		step = wall.Compare(o.previous)
	}
	inRun := repeated && o.open != nil && max(wall.Sec-o.previous.Sec, o.previous.Sec-wall.Sec) < secondsPerDay
	if step != 0 {
		o.endStreak()
	}
	switch {
	case inRun && step > 0:
		o.open.rises, o.open.riseAt = o.open.rises+1, o.open.rows
	case inRun && step < 0:
		o.open.falls, o.open.fallAt = o.open.falls+1, o.open.rows
	case !inRun:
		o.stepOutside(step, repeated)
	}
	if repeated {
		o.open.rows++
	}
	if step != 0 {
		o.streak = 0
	}
	o.previous = wall
	o.streak++
}

func (o *rowOrder) stepOutside(step int, repeated bool) {
	if step > 0 {
		o.rises++
	} else if step < 0 {
		o.falls++
	}
	if o.open != nil {
		o.open.exit, o.awaited, o.open = step, o.open, nil
	}
	if repeated {
		o.open, o.awaited = &run{entry: step, usual: o.streak}, nil
		o.runs = append(o.runs, o.open)
	}
}

func (o *rowOrder) endStreak() {
	if o.open != nil && o.streak == 2*max(o.open.usual, 1) {
		o.open.doubled++
	}
	if o.awaited != nil && o.awaited.usual == 0 {
		o.awaited.usual = o.streak
	}
	o.awaited = nil
}

func (o *rowOrder) rewind() { o.askedRuns, o.askedRows = 0, 0 }

// direction is 1 for oldest first, -1 for newest first and 0 for no order. A
// file that lists one meter after another steps back once for each.
func (o *rowOrder) direction() int {
	const stepsPerBreak = 20
	switch {
	case o.falls*stepsPerBreak <= o.rises:
		return 1
	case o.rises*stepsPerBreak <= o.falls:
		return -1
	}
	return 0
}

// next settles the next row that has a repeated time.
func (o *rowOrder) next() occurrence {
	if o.streak > 0 {
		o.endStreak()
		o.streak = 0
	}
	r, row := o.runs[o.askedRuns], o.askedRows
	o.askedRows++
	if o.askedRows == r.rows {
		o.askedRuns, o.askedRows = o.askedRuns+1, 0
	}
	direction := o.direction()
	turn, ok := r.turn(direction)
	switch {
	case !ok:
		return unsettled
	case turn == 0 || (row < turn) == (direction > 0):
		return firstTime
	}
	return secondTime
}

// turn returns how many rows come before the clocks were set back, or 0 if the
// run goes through the hour only once.
func (r *run) turn(direction int) (rows int, ok bool) {
	onward, back, backAt := r.rises, r.falls, r.fallAt
	if direction < 0 {
		onward, back, backAt = r.falls, r.rises, r.riseAt
	}
	usual := max(r.usual, 1)
	switch {
	case direction == 0 || r.entry == -direction || r.exit == -direction || back > 1:
		return 0, false
	case back == 1:
		return backAt, true
	case onward > 0:
		// 02:00, 02:00, 02:15, 02:15 is sorted by the clock, not by time.
		return 0, r.doubled <= onward
	case r.rows == 2*usual:
		return usual, true
	}
	return 0, r.rows <= usual
}
