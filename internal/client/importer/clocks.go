package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
	"github.com/rollupd/rollupd/internal/core/calendar"
)

const secondsPerDay = 24 * 60 * 60

// clocks turns a file's local times into instants.
type clocks struct {
	file *file
	// steady has the offset of each day without a clock change.
	steady map[zoneDay]int64
	// orders is filled by a pass of its own, when a repeated hour first needs it.
	orders map[zoneSeries]*rowOrder
	// failed is an error of that pass.
	failed error
}

type zoneSeries struct {
	zone   *calendar.Zone
	target *target
}

type zoneDay struct {
	zone *calendar.Zone
	day  int64
}

func (c *clocks) rewind() {
	for _, order := range c.orders {
		order.rewind()
	}
}

// instants returns how many instants a local time names, and the first two.
func (c *clocks) instants(zone *calendar.Zone, stamp spelling.Stamp) (n int, earlier, later int64) {
	wall := stamp.Time.Sec
	key := zoneDay{zone, wall - (wall%secondsPerDay+secondsPerDay)%secondsPerDay}
	if offset, ok := c.steady[key]; ok && (stamp.Abbreviation == "" || stamp.Abbreviation == abbreviationAt(zone, wall-offset)) {
		return 1, wall - offset, 0
	}
	if start, end := zone.Resolve(key.day), zone.Resolve(key.day+secondsPerDay-1); len(start) == 1 && len(end) == 1 && end[0]-start[0] == secondsPerDay-1 {
		if c.steady == nil || len(c.steady) > 1<<17 {
			c.steady = map[zoneDay]int64{}
		}
		c.steady[key] = key.day - start[0]
	}
	found := zone.Resolve(wall)
	if stamp.DateOnly {
		found = []int64{zone.Reach(wall)} // A day starts even where the clocks skip its midnight.
	}
	if stamp.Abbreviation != "" {
		// A day on which the clocks change has both abbreviations.
		found = slices.DeleteFunc(found, func(instant int64) bool {
			return abbreviationAt(zone, instant) != stamp.Abbreviation && (!stamp.DateOnly || abbreviationAt(zone, instant+secondsPerDay/2) != stamp.Abbreviation)
		})
	}
	n, found = len(found), append(found, 0, 0)
	return n, found[0], found[1]
}

func abbreviationAt(zone *calendar.Zone, instant int64) string {
	name, _ := zone.Time(instant, 0).Zone()
	return name
}

// zoneOf returns the zone that the row names, or else the series' own. An
// abbreviation that is not the latter's stands for its usual zone.
func (c *clocks) zoneOf(t *target, stamp spelling.Stamp) *calendar.Zone {
	if stamp.Zone != nil || stamp.Abbreviation == "" {
		return cmp.Or(stamp.Zone, t.zone)
	}
	if t.zone != nil {
		if n, _, _ := c.instants(t.zone, stamp); n > 0 {
			return t.zone
		}
	}
	return cmp.Or(spelling.HomeOf(stamp.Abbreviation), t.zone)
}

// resolve must see every row in turn. An error follows the quoted cell.
func (c *clocks) resolve(ctx context.Context, t *target, stamp spelling.Stamp) (int64, error) {
	zone := c.zoneOf(t, stamp)
	if zone == nil {
		return 0, errNoZone
	}
	n, earlier, later := c.instants(zone, stamp)
	switch {
	case n == 1:
		return earlier, nil
	case n == 0 && stamp.Abbreviation != "":
		return 0, fmt.Errorf("is not a time of %s; name the zone that %s stands for with --timezone", zone.Name(), stamp.Abbreviation)
	case n == 0:
		return 0, fmt.Errorf("does not exist in %s, whose clocks skip it; check --timezone", zone.Name())
	}
	if c.orders == nil {
		c.failed = c.studyOrder(ctx)
		if c.failed != nil {
			return 0, c.failed
		}
	}
	switch c.orders[zoneSeries{zone, t}].next() {
	case firstTime:
		return earlier, nil
	case secondTime:
		return later, nil
	default:
		return 0, fmt.Errorf("occurs twice in %s, whose clocks repeat it, and the order of the rows does not say which it is; add its offset", zone.Name())
	}
}

// serverReadsAlike says whether a local time was read in the series' own zone, with
// no help from the file.
func (c *clocks) serverReadsAlike(t *target, stamp spelling.Stamp) bool {
	if stamp.Zone != nil || stamp.Abbreviation != "" || c.file.settings.zone != nil {
		return false
	}
	stamp.DateOnly = false
	n, _, _ := c.instants(t.zone, stamp)
	return n == 1
}

func (c *clocks) studyOrder(ctx context.Context) error {
	c.orders = map[zoneSeries]*rowOrder{}
	return c.file.table.Each(ctx, func(row *tabular.Row) error {
		t, stamp, err := c.file.place(row)
		if err != nil || !stamp.Local {
			return nil //nolint:nilerr // The pass that makes the events reports bad rows.
		}
		key := zoneSeries{c.zoneOf(t, stamp), t}
		if key.zone == nil {
			return nil
		}
		if c.orders[key] == nil {
			c.orders[key] = &rowOrder{}
		}
		// A time that the clocks skip still shows whether the file is in order.
		n, _, _ := c.instants(key.zone, stamp)
		c.orders[key].add(stamp.Time, n == 2)
		return nil
	})
}
