package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
)

// input is a kind of traffic to one series that differs from the usual in one way.
type input struct {
	name, title string
	// change alters the usual shape, and definition the series.
	change     func(*shape)
	definition string
	// fewIDs lets Redis hold only a quarter of the ids.
	fewIDs bool
	// sdk sends through a client.Sender.
	sdk bool
}

const aYear = 365 * 24 * time.Hour

var inputs = []input{
	{name: "plain", title: "A JSON array"},
	{name: "ndjson", title: "NDJSON", change: func(s *shape) { s.encoding = asNDJSON }},
	{name: "gzip", title: "NDJSON, gzipped", change: func(s *shape) { s.encoding = asGzip }},
	{name: "cloud", title: "CloudEvents", change: func(s *shape) { s.encoding = asCloudEvents }},
	{name: "sdk", title: "The Go client's `Sender`", sdk: true},
	{name: "long", title: "Ids of 200 bytes", change: func(s *shape) { s.idPrefix = strings.Repeat("x", 200-36) }},
	{name: "fields", title: "30 fields", change: withManyFields},
	{name: "nested", title: "A nested field", change: func(s *shape) { s.fields = `,"user":{"id":7,"plan":"pro","tags":["a","b"]}` }},
	{name: "backfill", title: "The year before last, in order", change: func(s *shape) { s.span, s.age = aYear, aYear }},
	{name: "scattered", title: "Scattered over five years", change: func(s *shape) { s.span, s.scattered = 5*aYear, true }},
	{name: "sealed", title: "Scattered over a day, past `--max-ids`", change: func(s *shape) { s.span, s.scattered = 24*time.Hour, true }, fewIDs: true},
	{name: "product", title: "`product`", definition: `{"logicType": "product"}`, change: withFactors},
	{name: "increase", title: "`increase`", definition: `{"logicType": "increase"}`, change: asMeter(1)},
	{name: "late", title: "`increase`, with requests out of order", definition: `{"logicType": "increase"}`, change: asMeter(4)},
	{name: "p99", title: "`p99`", definition: `{"logicType": "p99"}`},
	{name: "unique", title: "`unique`", definition: `{"logicType": "unique"}`},
	{name: "plugin", title: "A plug-in", definition: `{"logicType": "plugin:weighted"}`, change: func(s *shape) { s.fields = `,"weight":3` }},
}

func withManyFields(s *shape) {
	for i := range 15 {
		s.fields += fmt.Sprintf(`,"label%d":"value-%[1]d","number%[1]d":%d`, i, 1000*i)
	}
}

// withFactors keeps the running product near 1, where it neither overflows nor
// rounds to 0.
func withFactors(s *shape) {
	product := 1.0
	s.cents = func(r *rand.Rand) int32 {
		cents := 100 + r.Int32N(10)
		if product > 1 {
			cents -= 10
		}
		product *= float64(cents) / 100
		return cents
	}
}

// asMeter sends rising readings. Over several connections, they overtake each other.
func asMeter(conns int) func(*shape) {
	return func(s *shape) {
		var reading int32
		s.conns, s.cents = conns, func(r *rand.Rand) int32 {
			reading += r.Int32N(100)
			return reading
		}
	}
}

func benchWide(t *scope, o options) {
	fmt.Print("One series, 1,000 events a request; one run each.\n\n")
	header("Input", "Stores", "Events", "Events/s", "Readable", "Saved", "CPU s: rollupd, Redis, MariaDB, sender", "Peak memory")
	for _, in := range inputs {
		if !slices.Contains(o.inputs, in.name) {
			continue
		}
		for _, stores := range o.stores {
			r := medianRun(t, 1, func(t *scope) result { return in.run(t, o, stores == "embedded") })
			row(in.title, stores, count(r.events), count(r.rate()), seconds(r.readable), seconds(r.saved), r.cpu.String(), megabytes(r.peak))
		}
	}
}

func (in input) run(t *scope, o options, embedded bool) result {
	s, events, start := oneSeries, o.scaled(200_000), func() server { return startServer(t, o) }
	if embedded {
		start = func() server { return startOn(t, o, harness.Embedded(t)) }
	}
	if in.change != nil {
		in.change(&s)
	}
	if in.fewIDs {
		events *= 10 // no id is forgotten before the first checkpoint
		o.serveFlags = append(slices.Clone(o.serveFlags), "--max-ids", strconv.Itoa(events/4))
	}
	w, server := generate(s, events), start()
	if strings.Contains(in.definition, "plugin:") {
		server.UploadWeightedAverage()
	}
	if in.definition != "" {
		server.Define(signCode(0), in.definition)
	}
	if !in.sdk {
		return server.run(w)
	}
	r := server.measure(w, func() error { return w.sendThrough(server.Client) })
	server.check(w.totals())
	return r
}

func (w workload) sendThrough(c *client.Client) error {
	ctx, sender := context.Background(), c.NewSender(client.SenderConfig{})
	for _, e := range w.sent {
		err := sender.Send(ctx, client.Event{
			MessageID: string(e.appendID(make([]byte, 0, 36))), SignCode: signCode(e.series),
			Value: string(appendCents(make([]byte, 0, 16), int64(e.cents))), Timestamp: time.UnixMilli(e.millis),
		})
		if err != nil {
			return err
		}
	}
	return sender.Close(ctx)
}
