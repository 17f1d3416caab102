package main

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// shape says what is sent, and how.
type shape struct {
	name, title string
	series      int
	// skewed gives series a Zipf distribution in place of an even one.
	skewed bool
	// batch is the events in a request, and conns the connections that send.
	batch, conns int
	// events is the size of a run when -events has its default.
	events int
	// target is the goal, as a multiple of the MariaDB baseline.
	target float64
	// customers, if not 0, gives each event a customer field with that many values.
	customers int
	// pickCustomer, if set, returns what draws them. Otherwise all are as likely.
	pickCustomer func(r *rand.Rand, customers int) func() int32
	// models, if not 0, adds a model field with that many values.
	models int
	// span is how far back the timestamps start; 0 is three hours.
	span time.Duration
	// age moves all timestamps back, and scattered draws them in any order.
	age       time.Duration
	scattered bool
	// idPrefix starts each id, and fields are further members of each event,
	// each after a comma.
	idPrefix, fields string
	// seed gives other ids.
	seed uint64
	// cents, if set, gives the next value in place of a random one.
	cents func(*rand.Rand) int32
	// encoding is that of the requests; nil is a JSON array.
	encoding encoding
}

var (
	oneSeries    = shape{name: "one", title: "1 series", series: 1, batch: 1000, conns: 4, events: usualEvents, target: 4}
	singleEvents = shape{name: "single", title: "Single events, 100 series", series: 100, batch: 1, conns: 64, events: 80_000, target: 3}
)

var shapes = []shape{
	oneSeries,
	{name: "skewed", title: "100 series, skewed", series: 100, skewed: true, batch: 1000, conns: 4, events: usualEvents, target: 4},
	{name: "many", title: "10,000 series", series: 10_000, batch: 1000, conns: 4, events: usualEvents, target: 5},
	{name: "between", title: "1,000 series, 30 a request", series: 1000, batch: 30, conns: 16, events: 400_000, target: 5},
	singleEvents,
}

// event has no pointers, so that millions of them cost the collector nothing.
type event struct {
	id                      [16]byte
	millis                  int64
	series, cents, customer int32
	repeat                  bool
}

// workload is the events of one run, in the order of sending.
type workload struct {
	shape
	sent []event
}

// generate is the source of every system's events: UUID ids, two-decimal
// values, timestamps that advance up to now, and 5% copies of earlier events.
func generate(s shape, events int) workload {
	r := rand.New(rand.NewPCG(1+s.seed, 2))
	pickSeries := func() int { return r.IntN(s.series) }
	if s.skewed {
		zipf := rand.NewZipf(r, 1.2, 1, uint64(s.series-1))
		pickSeries = func() int { return int(zipf.Uint64()) }
	}
	pickCustomer := func() int32 { return r.Int32N(int32(max(s.customers, 1))) }
	if s.pickCustomer != nil {
		pickCustomer = s.pickCustomer(r, s.customers)
	}
	span := cmp.Or(s.span, 3*time.Hour).Milliseconds()
	start := time.Now().Add(-s.age).UnixMilli() - span

	w := workload{shape: s, sent: make([]event, events)}
	for i := range w.sent {
		e := &w.sent[i]
		if i > 0 && r.IntN(20) == 0 {
			*e = w.sent[r.IntN(i)]
			e.repeat = true
			continue
		}
		binary.LittleEndian.PutUint64(e.id[:], r.Uint64())
		binary.LittleEndian.PutUint64(e.id[8:], r.Uint64())
		e.id[6], e.id[8] = e.id[6]&0x0f|0x40, e.id[8]&0x3f|0x80
		e.millis = start + span*int64(i)/int64(events)
		e.series, e.cents, e.customer = int32(pickSeries()), r.Int32N(100_000), pickCustomer()
		if s.scattered {
			e.millis = start + r.Int64N(span)
		}
		if s.cents != nil {
			e.cents = s.cents(r)
		}
	}
	return w
}

func (s *shape) model(e *event) int64 { return int64(e.id[0]) % int64(s.models) }

// slice is the part of the workload between two positions.
func (w workload) slice(from, to int) workload { return workload{w.shape, w.sent[from:to]} }

// total is a series' count, and its sum in cents.
type total struct{ count, cents int64 }

// totals gives what each series should hold once the whole workload is counted.
func (w workload) totals() map[int32]total {
	totals := map[int32]total{}
	for _, e := range w.sent {
		if !e.repeat {
			totals[e.series] = total{totals[e.series].count + 1, totals[e.series].cents + int64(e.cents)}
		}
	}
	return totals
}

// requests encodes each batch ahead of the clock.
func (w workload) requests(encode func(dst []byte, batch []event) []byte) (requests []request) {
	var scratch []byte
	for batch := range slices.Chunk(w.sent, w.batch) {
		scratch = encode(scratch[:0], batch)
		requests = append(requests, request{bytes: slices.Clone(scratch), batch: batch})
	}
	return requests
}

func signCode(series int32) string { return "s" + strconv.Itoa(int(series)) }

func (e *event) appendID(dst []byte) []byte {
	for _, part := range [...][]byte{e.id[:4], e.id[4:6], e.id[6:8], e.id[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, e.id[10:])
}

func appendCents(dst []byte, cents int64) []byte {
	return append(strconv.AppendInt(dst, cents/100, 10), '.', byte('0'+cents/10%10), byte('0'+cents%10))
}

// labels names the hour, day and month of an instant in UTC.
func labels(millis int64) [3]string {
	hour := time.UnixMilli(millis).UTC().Format("2006-01-02T15")
	return [3]string{hour, hour[:10], hour[:7]}
}
