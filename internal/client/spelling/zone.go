package spelling

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/rollupd/rollupd/internal/core/calendar"
)

// Zone is what a cell says about the zone of a local time: a place, an
// abbreviation, or else a fixed offset.
type Zone struct {
	place        *calendar.Zone
	abbreviation string
	offset       int
	// Number means that the cell is a bare number, and Minutes that it counts
	// minutes. JavaScript counts those westward, and most others eastward.
	Number, Minutes bool
}

// places has the zones that abbreviations and the names of Windows and Rails
// stand for. CST, IST and AST stand for several, and so are left out.
var places = func() map[string]string {
	byName := map[string]string{}
	for place, names := range map[string]string{
		"America/Los_Angeles": "PST|PDT|pt|pacific", "America/Denver": "MST|MDT|mt|mountain", "America/Chicago": "CDT|ct|central",
		"America/New_York": "EST|EDT|et|eastern", "America/Anchorage": "AKST|AKDT|alaska|alaskan", "Pacific/Honolulu": "HST|hawaii|hawaiian",
		"America/Halifax": "ADT|atlantic", "America/St_Johns": "NST|NDT", "America/Phoenix": "arizona|us mountain",
		"Europe/London": "BST|gmt", "Europe/Lisbon": "WET|WEST", "Europe/Athens": "EET|EEST", "Europe/Moscow": "MSK",
		"Europe/Berlin": "CET|CEST|cet/cest|w. europe|central europe|central european|romance",
		"Asia/Kolkata":  "india", "Asia/Shanghai": "china", "Asia/Hong_Kong": "HKT", "Asia/Tokyo": "JST|tokyo|japan", "Asia/Seoul": "KST|korea",
		"Asia/Jakarta": "WIB", "Asia/Karachi": "PKT", "Africa/Johannesburg": "SAST", "Africa/Lagos": "WAT", "Africa/Nairobi": "EAT",
		"Australia/Sydney": "AEST|AEDT|aus eastern", "Australia/Adelaide": "ACST|ACDT", "Australia/Perth": "AWST", "Pacific/Auckland": "NZST|NZDT|new zealand",
	} {
		for name := range strings.SplitSeq(names, "|") {
			byName[name] = place
		}
	}
	return byName
}()

// HomeOf returns the zone that an abbreviation usually stands for, or nil.
func HomeOf(abbreviation string) *calendar.Zone {
	if places[abbreviation] == "" {
		return nil
	}
	zone, _ := calendar.Load(places[abbreviation]) // It is nil on failure.
	return zone
}

var (
	// shownOffset leads a name in a list of zones. It holds only in winter.
	shownOffset  = regexp.MustCompile(`^\((?:UTC|GMT)[-+:\d ]*\) *`)
	zoneSuffix   = regexp.MustCompile(`( standard)? time( \(us & canada\))?$`)
	daylightName = regexp.MustCompile(`^(pacific|mountain|central|eastern) daylight time$`)
	abbreviated  = regexp.MustCompile(`^[A-Z]{2,4}T$`)
	fixedOffset  = regexp.MustCompile(`^(?:(?:UTC|GMT|Z)|(?:UTC|GMT)? ?([-+]\d\d?(?::?\d\d)?)(?::00)?|(\d\d?:\d\d)(?::00)?)$`)
)

// ParseZone reads Europe/Berlin, PDT, Pacific Time, +02:00, UTC-7 or 5.5.
func ParseZone(cell string) (Zone, bool) {
	cell = typed(cell)
	upper := strings.ToUpper(cell)
	isClock := len(cell) == len("+0530") && (cell[0] == '+' || cell[0] == '-') && (cell[1] == '0' || cell[0] == '+' || atoi(cell[1:]) <= 1200)
	if number, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil && !isClock {
		return numericZone(number)
	}
	if match := fixedOffset.FindStringSubmatch(strings.Trim(upper, "()")); match != nil {
		p := pieces{hasClock: true}
		_, ok := p.readOffset(match[1] + "+" + match[2])
		return Zone{offset: p.offset}, ok || match[1]+match[2] == ""
	}
	cell = shownOffset.ReplaceAllString(cell, "")
	lower := strings.ToLower(cell)
	if daylightName.MatchString(lower) {
		return Zone{abbreviation: strings.ToUpper(lower[:1]) + "DT"}, true
	}
	name := places[zoneSuffix.ReplaceAllString(lower, "")]
	switch {
	case name == "" && (places[upper] != "" || abbreviated.MatchString(cell)):
		return Zone{abbreviation: upper}, true
	case name == "":
		name = cell
	}
	place, err := calendar.Load(name)
	return Zone{place: place}, err == nil && name != ""
}

// numericZone tells hours, minutes, seconds and milliseconds apart by their
// size: every offset in use is 0, or from one to 14 hours in quarters.
func numericZone(number float64) (Zone, bool) {
	for _, unit := range []float64{3600, 60, 1, 0.001} {
		seconds := math.Round(number * unit)
		if size := math.Abs(seconds); number == 0 || size >= 3600 && size <= maxOffsetHours*3600 && math.Mod(size, 900) == 0 {
			return Zone{offset: int(seconds), Number: true, Minutes: unit == 60}, true
		}
	}
	return Zone{}, false
}

// IsKnown reports whether the zone needs no other zone to be understood.
func (z Zone) IsKnown() bool { return z.abbreviation == "" || places[z.abbreviation] != "" }

// In puts a local time in a zone.
func (s Stamp) In(z Zone) Stamp {
	switch {
	case z.place != nil:
		s.Zone = z.place
	case s.Abbreviation != "":
	case z.abbreviation != "":
		s.Abbreviation = z.abbreviation
	default:
		s.Time.Sec, s.Local = s.Time.Sec-int64(z.offset), false
	}
	return s
}
