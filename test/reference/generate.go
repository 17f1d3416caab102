package reference

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
)

// Generator makes awkward events for one series, from a seed.
type Generator struct {
	SignCode   string
	Definition Definition
	Random     *rand.Rand

	made, factors int
}

// anchors are where events cluster: clock changes, and the ends of a month, a
// quarter and a year.
var anchors = []time.Time{
	time.Date(2023, 12, 31, 22, 0, 0, 0, time.UTC),
	time.Date(2024, 3, 31, 1, 0, 0, 0, time.UTC),
	time.Date(2024, 10, 27, 1, 0, 0, 0, time.UTC),
	time.Date(2024, 11, 3, 6, 0, 0, 0, time.UTC),
}

// Next makes an event with a new id. Its fields are region, plan (sometimes
// missing), user and weight.
func (g *Generator) Next() client.Event {
	g.made++
	id := fmt.Sprintf("%08x-0000-4000-8000-%012x", g.Random.Uint32(), g.made)
	if g.Random.IntN(2) == 0 {
		id = fmt.Sprint([]string{"a", "B", "é"}[g.Random.IntN(3)], g.made)
	}
	return g.Revise(client.Event{MessageID: id}, 0)
}

// Revise makes another copy of e, alike only in its id.
func (g *Generator) Revise(e client.Event, revision uint64) client.Event {
	r := g.Random
	// Whole quarters of an hour give ties, and events on the edges of buckets.
	offset := time.Duration(r.IntN(120)-60) * 15 * time.Minute
	if r.IntN(2) == 0 {
		offset -= time.Duration(r.Int64N(int64(time.Hour)))
	}
	e = client.Event{
		SignCode: g.SignCode, MessageID: e.MessageID, Revision: revision, Value: g.value(),
		Timestamp: anchors[r.IntN(len(anchors))].Add(offset),
		Fields:    map[string]any{"region": fmt.Sprint("r", r.IntN(3)), "user": fmt.Sprint("u", r.IntN(40)), "weight": 1 + r.IntN(9)},
	}
	if plan := r.IntN(3); plan > 0 {
		e.Fields["plan"] = plan
	}
	if g.Definition.LogicType == "sum" && r.IntN(5) == 0 {
		e.LogicType = "subtract"
	}
	return e
}

func (g *Generator) value() string {
	r := g.Random
	switch g.Definition.LogicType {
	case "product":
		// Few enough factors other than 1 that no product needs rounding.
		if g.factors < 24 && r.IntN(8) == 0 {
			g.factors++
			return []string{"2", "0.5", "3", "1.5", "7", "0.2", "4", "0"}[r.IntN(8)]
		}
		return []string{"1", "-1"}[r.IntN(2)]
	case "increase":
		// Mostly rises and dips, with a restart now and then.
		return fmt.Sprintf("%d.%d", []int{1000, 1000, 1000, 1000, 0}[r.IntN(5)]+r.IntN(130), r.IntN(10))
	case "unique":
		return fmt.Sprint(r.IntN(50))
	}
	sign := []string{"", "", "-"}[r.IntN(3)]
	if r.IntN(10) == 0 && g.Definition.LogicType != WeightedAverage {
		return fmt.Sprintf("%s%d.%020d", sign, r.Int64N(1e17), r.Uint64())
	}
	return fmt.Sprintf("%s%d.%02d", sign, r.IntN(1000), r.IntN(100))
}
