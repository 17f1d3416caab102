package stats

import (
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/transform"
)

// Kind is a logicType, with all percentiles and all plug-ins as one each.
type Kind uint8

// The kinds.
const (
	Sum Kind = iota
	Count
	Min
	Max
	Avg
	First
	Last
	Product
	Increase
	Unique
	Percentile
	Plugin
)

var kinds = map[string]Kind{
	"sum": Sum, "count": Count, "min": Min, "max": Max, "avg": Avg, "first": First, "last": Last,
	"product": Product, "increase": Increase, "unique": Unique,
	"p50": Percentile, "p90": Percentile, "p95": Percentile, "p99": Percentile,
}

var percents = map[string]int64{"p50": 50, "p90": 90, "p95": 95, "p99": 99}

// operations are the logicTypes that only an event has, with their series'.
var operations = map[string]string{"add": "sum", "subtract": "sum", "multiply": "product", "divide": "product"}

// SeriesLogicType returns the logicType of a series that an event with the
// given one belongs to.
func SeriesLogicType(onEvent []byte) string {
	if parent, ok := operations[string(onEvent)]; ok {
		return parent
	}
	return string(onEvent)
}

// KindOf returns the kind of a series' logicType.
func KindOf(logicType string) (Kind, error) {
	if kind, ok := kinds[logicType]; ok {
		return kind, nil
	}
	if strings.HasPrefix(logicType, series.PluginPrefix) {
		return Plugin, nil
	}
	if parent, ok := operations[logicType]; ok {
		return 0, fault.Field("logicType", "%q is an operation of one event; the series' logicType is %q", logicType, parent)
	}
	return 0, fault.Field("logicType", "%.60q is not one of sum, count, min, max, avg, first, last, product, increase, unique, p50, p90, p95, p99 or plugin:NAME", logicType)
}

// Logic is a compiled shape. It is safe for concurrent use.
type Logic struct {
	series.Shape
	Kind Kind
	Zone *calendar.Zone
	// ShapeKey is the shape's Key, kept because reads compare it.
	ShapeKey series.ShapeKey

	// exact means that a percentile keeps its values.
	exact      bool
	transfer   *transform.Program
	aggregator Aggregator
	// groupPrefixes hold the JSON before each grouped value: `{"a":`, `,"b":`.
	groupPrefixes [][]byte
}

// Compile checks a shape. The aggregator is that of a plug-in series.
func Compile(shape series.Shape, rules *calendar.Rules, aggregator Aggregator) (*Logic, error) {
	l := &Logic{Shape: shape, ShapeKey: shape.Key(), aggregator: aggregator, groupPrefixes: groupPrefixes(shape.GroupBy)}
	var err error
	if l.Kind, err = KindOf(shape.LogicType); err != nil {
		return nil, err
	}
	if l.Zone, err = rules.Load(shape.Timezone); err != nil {
		return nil, fault.AsField("timezone", err)
	}
	anchor, err := calendar.ParseAnchor(shape.Anchor)
	if err == nil && !anchor.OnHour() {
		err = fault.Field("anchor", "%q is inside an hour; a series' anchor is on a whole one, and a query's may be anywhere", shape.Anchor)
	}
	if err != nil {
		return nil, err
	}
	l.Zone = l.Zone.Anchored(anchor)
	if shape.TransferFunction != "" {
		if l.transfer, err = transform.Compile(shape.TransferFunction); err != nil {
			return nil, fault.AsField("transferFunction", err)
		}
	}
	return l, nil
}

// Recut returns the logic with other groups and another calendar, and perhaps with
// exact percentiles. Its cells merge with l's, but for those.
func (l *Logic) Recut(groupBy []string, zone *calendar.Zone, exact bool) *Logic {
	recut := *l
	recut.GroupBy, recut.groupPrefixes, recut.Zone, recut.exact = groupBy, groupPrefixes(groupBy), zone, exact
	return &recut
}

// Estimates says whether its values are estimates.
func (l *Logic) Estimates() bool { return l.Kind == Percentile && !l.exact }

// Grouped says whether the series has groups.
func (l *Logic) Grouped() bool { return len(l.GroupBy) > 0 }

// Declares says whether the series is grouped by field.
func (l *Logic) Declares(field string) bool { return slices.Contains(l.GroupBy, field) }

// Shifted returns the time that decides the bucket of an event stamped t.
func (l *Logic) Shifted(t event.Time) event.Time {
	if l.TimeShift == 0 {
		return t
	}
	return event.TimeOf(l.Zone.Time(t.Sec, t.Nanos).Add(l.TimeShift))
}

// Stamped returns a span of timestamps that covers the events of a span of buckets.
func (l *Logic) Stamped(span calendar.Span) calendar.Span {
	if l.TimeShift == 0 {
		return span
	}
	shift := int64(l.TimeShift.Seconds())
	return calendar.Span{Start: span.Start - shift - 1, End: span.End - shift + 1}
}

// Span returns the time that a bucket covers.
func (l *Logic) Span(key Key) calendar.Span { return l.Zone.Bucket(key.Granularity, key.Start) }

// Label returns a bucket's name in Redis and SQL.
func (l *Logic) Label(key Key) string { return l.Zone.Label(key.Granularity, key.Start) }

// Value returns the statistic that the logicType picks, if the cell has it.
func (l *Logic) Value(c *Cell) (decimal.Decimal, bool) {
	switch l.Kind {
	case Sum:
		return c.Sum, true
	case Count:
		return decimal.FromInt(c.Count), true
	case Min:
		return c.Min, c.Valued > 0
	case Max:
		return c.Max, c.Valued > 0
	case Avg:
		return c.avg()
	case First:
		return c.First.Value, c.Valued > 0
	case Last:
		return c.Last.Value, c.Valued > 0
	case Increase:
		return c.Growth, true
	case Unique:
		return decimal.FromInt(c.Members.Len()), true
	default:
		if c.extra == nil {
			return decimal.Decimal{}, false
		}
		return c.extra.value(c)
	}
}

func (c *Cell) avg() (decimal.Decimal, bool) {
	avg, err := c.Sum.Div(decimal.FromInt(c.Valued))
	return avg, err == nil
}
