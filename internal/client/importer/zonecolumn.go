package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/client/spelling"
	"github.com/rollupd/rollupd/internal/client/tabular"
)

// zoneField is what --map calls the column of zones. It stays a field as well.
const zoneField = "timezone"

// The words of a zone column's name. The first two say what it is, and the rest only go with them.
var (
	zoneWords    = strings.Fields("timezone tz tzid tzname tzoffset utcoffset gmtoffset timezoneoffset zeitzone tijdzone fuseau fuso horaria 时区 タイムゾーン")
	maybeZone    = strings.Fields("zone offset")
	besidesZones = strings.Fields("time date timestamp local start utc gmt iana name id code cd abbr abbreviation in from h hours min mins minutes s sec seconds ms horaire zona")
)

// findZone finds the column that gives the zone of the file's local times. It
// stops at one that may as well be about something else, such as a customer.
func (f *file) findZone(mapped []int) error {
	if _, given := f.settings.mapping[zoneField]; given || f.eventForm || f.timesSayUTC() {
		f.zone = append(mapped, none)[0]
		return nil
	}
	var sure, doubtful []int
	for column, c := range f.table.Columns {
		named := hasWord(c.Name, zoneWords...) || strings.Contains(simplify(c.Name), zoneField) ||
			hasWord(c.Name, "offset") && hasWord(c.Name, "utc", "gmt", "zone")
		if !named && !hasWord(c.Name, maybeZone...) || slices.Contains(slices.Concat(f.date, f.clock), column) {
			continue
		}
		// Where the name is only "zone" or "offset", the cells must say more.
		fits := func(cell string) bool {
			zone, ok := spelling.ParseZone(cell)
			return named || ok && zone.IsKnown() && (!zone.Number || hasWord(c.Name, "offset") && cell != "0")
		}
		filled := f.mostly(column, fits)
		if !named && !filled {
			continue
		}
		usual := slices.Concat(zoneWords, maybeZone, besidesZones, words(f.table.Columns[f.date[0]].Name))
		foreign := slices.ContainsFunc(words(c.Name), func(word string) bool { return !slices.Contains(usual, word) })
		unsure := slices.ContainsFunc(f.table.Sample, func(row tabular.Row) bool {
			zone, _ := spelling.ParseZone(row.Cell(column))
			return zone.Number && !named || zone.Minutes && !hasWord(c.Name, "utc", "gmt", "utcoffset", "gmtoffset")
		})
		if !foreign && !unsure {
			sure = append(sure, column)
		} else if filled {
			doubtful = append(doubtful, column)
		}
	}
	if len(sure) == 1 {
		f.zone = sure[0]
		return nil
	}
	isLocal := func(s spelling.Stamp) bool { return s.Local }
	if candidates := slices.Concat(sure, doubtful); len(candidates) > 0 && f.anyStamp(isLocal, f.settings.timeFormat.InEachOrder()...) {
		return fmt.Errorf("column %s may give the zone of the times; name the column that does with --map timezone=COLUMN (a number then counts east of UTC), or none with --map timezone=",
			f.namesOf(candidates[0]))
	}
	return nil
}

func (f *file) timesSayUTC() bool {
	return slices.ContainsFunc(slices.Concat(f.date, f.clock), func(column int) bool { return saysUTC(f.table.Columns[column].Name) })
}

// anyStamp reports whether one of the first rows has a time that passes a test.
func (f *file) anyStamp(test func(spelling.Stamp) bool, formats ...spelling.TimeFormat) bool {
	return slices.ContainsFunc(f.table.Sample, func(row tabular.Row) bool {
		return slices.ContainsFunc(formats, func(format spelling.TimeFormat) bool {
			stamp, err := f.stampOf(&row, format)
			return err == nil && test(stamp)
		})
	})
}

// inZone puts a local time in the zone that its row names.
func (f *file) inZone(row *tabular.Row, stamp spelling.Stamp) (spelling.Stamp, error) {
	const remembered = 1000
	cell := row.Cell(f.zone)
	if spelling.IsBlank(cell) {
		if f.settings.zone == nil && stamp.Abbreviation == "" {
			return stamp, errors.New("has no offset, and its cell for the zone is empty; fill it, or add --timezone")
		}
		return stamp, nil
	}
	zone, ok := f.zonesRead[cell]
	if !ok {
		zone, ok = spelling.ParseZone(cell)
		if !ok {
			return stamp, fmt.Errorf("is in %s, which is no zone such as Europe/Berlin or +02:00; mend it, or ignore the column with --map timezone=", quote(cell))
		}
		if f.zonesRead == nil || len(f.zonesRead) == remembered {
			f.zonesRead = map[string]spelling.Zone{}
		}
		f.zonesRead[strings.Clone(cell)] = zone
	}
	return stamp.In(zone), nil
}
