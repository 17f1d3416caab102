package reference

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// WeightedAverage is the logicType of the example plug-in, once uploaded.
const WeightedAverage = "plugin:weighted"

// Definition is a series' definition. As JSON, it is the body that sets it.
type Definition struct {
	Timezone         string   `json:"timezone"`
	LogicType        string   `json:"logicType"`
	GroupBy          []string `json:"groupBy,omitempty"`
	UniqueField      string   `json:"uniqueField"`
	TimeShift        string   `json:"timeShift"`
	DedupWindow      string   `json:"dedupWindow"`
	Anchor           string   `json:"anchor,omitempty"`
	TransferFunction string   `json:"transferFunction"`
	// Transform does in Go what TransferFunction says.
	Transform func(value *big.Rat, fields map[string]any) *big.Rat `json:"-"`
}

// JSON is the body of a PUT that sets every member.
func (d Definition) JSON() string {
	body, _ := json.Marshal(d)
	return string(body)
}

// Key names a bucket: its label, and its group as GroupKey writes it.
type Key struct{ Label, Group string }

// Bucket is what a bucket should hold.
type Bucket struct {
	wire.Stats
	// low and high bound a percentile, the one value that is not exact.
	low, high *big.Rat
	// Exactly is the value with exact=true.
	Exactly *string
}

// Allows reports whether value is right for the bucket.
func (b Bucket) Allows(value string) bool {
	if b.low == nil || value == "" {
		return b.Value != nil && *b.Value == value
	}
	n := Number(value)
	return n.Cmp(b.low) >= 0 && n.Cmp(b.high) <= 0
}

// Label names the bucket that holds t. Hours, days and months are written as
// in Redis; an unknown granularity is all of time.
func (d Definition) Label(granularity string, t time.Time) string {
	t = t.In(zone(d.Timezone))
	if start, anchored := d.anchoredStart(granularity, t); anchored {
		t = start
	}
	switch granularity {
	case "minute", "5m", "15m":
		length := map[string]int{"minute": 1, "5m": 5, "15m": 15}[granularity]
		return fmt.Sprint(t.Format("2006-01-02T15-07:00 "), t.Minute()/length)
	case "hour":
		return t.Format("2006-01-02T15-07:00")
	case "day":
		return t.Format(time.DateOnly)
	case "week":
		year, week := t.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week)
	case "month":
		return t.Format("2006-01")
	case "quarter":
		return fmt.Sprintf("%d-Q%d", t.Year(), (t.Month()+2)/3)
	case "year":
		return t.Format("2006")
	}
	return ""
}

// GroupKey writes a group so that equal groups have equal text.
func GroupKey(group wire.Group) string {
	if len(group) == 0 {
		return ""
	}
	text, _ := json.Marshal(group)
	return string(text)
}

// reading is an event as it is counted.
type reading struct {
	value, rise *big.Rat
	fields      map[string]any
}

// Fold computes the buckets of events, which are in the order of Ledger.Events.
func (d Definition) Fold(events []client.Event, granularity string, groupBy []string) map[Key]Bucket {
	return d.FoldBy(events, func(e client.Event, at time.Time) (Key, bool) {
		return Key{d.Label(granularity, at), GroupOf(e, groupBy)}, true
	})
}

// FoldBy is Fold for any buckets. keyOf gets each event with its shifted time, and may leave it out.
func (d Definition) FoldBy(events []client.Event, keyOf func(e client.Event, at time.Time) (Key, bool)) map[Key]Bucket {
	shift, _ := time.ParseDuration(d.TimeShift)
	meters := map[string]*big.Rat{}
	members := map[Key][]reading{}
	for _, e := range events {
		r := reading{value: Number(Exact(Number(e.Value))), fields: e.Fields}
		if d.Transform != nil {
			r.value = d.Transform(r.value, e.Fields)
		}
		if e.LogicType == "subtract" {
			r.value.Neg(r.value)
		}
		if d.LogicType == "increase" {
			// Each group is a meter of its own.
			meter := GroupOf(e, d.GroupBy)
			r.rise, meters[meter] = rise(meters[meter], r.value), r.value
		}
		if key, wanted := keyOf(e, e.Timestamp.Add(shift)); wanted {
			members[key] = append(members[key], r)
		}
	}
	buckets := map[Key]Bucket{}
	for key, readings := range members {
		buckets[key] = d.bucket(readings)
	}
	return buckets
}

// GroupOf is the GroupKey of an event.
func GroupOf(e client.Event, groupBy []string) string {
	group := wire.Group{}
	for _, name := range groupBy {
		group[name] = nil
		if value := e.Fields[name]; value != nil {
			group[name] = new(fmt.Sprint(value))
		}
	}
	return GroupKey(group)
}

// rise is a meter's growth; a fall of more than a tenth is a restart from zero.
func rise(before, now *big.Rat) *big.Rat {
	switch {
	case before == nil:
		return new(big.Rat)
	case now.Cmp(new(big.Rat).Mul(before, big.NewRat(9, 10))) < 0:
		return now
	}
	return new(big.Rat).Sub(now, before)
}

func (d Definition) bucket(readings []reading) Bucket {
	total := func(of func(reading) *big.Rat) *big.Rat {
		sum := new(big.Rat)
		for _, r := range readings {
			sum.Add(sum, of(r))
		}
		return sum
	}
	var values []*big.Rat
	for _, r := range readings {
		values = append(values, r.value)
	}
	count := len(values)
	sum := total(func(r reading) *big.Rat { return r.value })
	b := Bucket{Stats: wire.Stats{
		Count: int64(count),
		Sum:   Exact(sum),
		Min:   new(Exact(slices.MinFunc(values, (*big.Rat).Cmp))),
		Max:   new(Exact(slices.MaxFunc(values, (*big.Rat).Cmp))),
		Avg:   new(Quotient(new(big.Rat).Quo(sum, big.NewRat(int64(count), 1)))),
		First: new(Exact(values[0])),
		Last:  new(Exact(values[count-1])),
	}}

	switch d.LogicType {
	case "product":
		product := big.NewRat(1, 1)
		for _, value := range values {
			product.Mul(product, value)
		}
		b.Value = new(Quotient(product))
	case "increase":
		b.Value = new(Exact(total(func(r reading) *big.Rat { return r.rise })))
	case "unique":
		seen := map[string]bool{}
		for _, r := range readings {
			if d.UniqueField == "" {
				seen[Exact(r.value)] = true
			} else {
				seen[fmt.Sprint(r.fields[d.UniqueField])] = true
			}
		}
		b.Value = new(strconv.Itoa(len(seen)))
	case "p50", "p90", "p95", "p99":
		// The usual definitions of a percentile pick one of two neighbours.
		percent, _ := strconv.ParseFloat(strings.TrimPrefix(d.LogicType, "p"), 64)
		rank := percent / 100 * float64(count-1)
		slices.SortFunc(values, (*big.Rat).Cmp)
		low, high := values[int(rank)], values[int(math.Ceil(rank))]
		b.low, b.high = new(big.Rat).Sub(low, onePercent(low)), new(big.Rat).Add(high, onePercent(high))
		b.Exactly = new(Exact(values[(int(percent)*count+99)/100-1]))
		b.Value = new("within 1% of " + Exact(low) + " to " + Exact(high))
	case WeightedAverage:
		weight := func(r reading) *big.Rat { return Number(fmt.Sprint(r.fields["weight"])) }
		weighted := total(func(r reading) *big.Rat { return new(big.Rat).Mul(r.value, weight(r)) })
		b.Value = new(Quotient(weighted.Quo(weighted, total(weight))))
	default:
		b.Value = map[string]*string{
			"": &b.Sum, "sum": &b.Sum, "count": new(strconv.Itoa(count)),
			"min": b.Min, "max": b.Max, "avg": b.Avg, "first": b.First, "last": b.Last,
		}[d.LogicType]
	}
	return b
}

func onePercent(n *big.Rat) *big.Rat {
	return new(big.Rat).Quo(new(big.Rat).Abs(n), big.NewRat(100, 1))
}
