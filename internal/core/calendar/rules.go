package calendar

import (
	"cmp"
	"go/version"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts with no zone files

	"github.com/rollupd/rollupd/internal/base/fault"
)

// Rules is one release of the IANA database. It is safe for concurrent use.
type Rules struct {
	// Version is IANA's, such as 2026a. The rules built into Go have Go's version.
	Version string
	// Files has each zone's TZif data. A zone that it lacks is Go's to find.
	Files map[string][]byte

	zones sync.Map // name -> *Zone
}

// Host is whatever rules Go finds on this machine.
var Host = new(Rules)

// Load returns a zone by this machine's rules.
func Load(name string) (*Zone, error) { return Host.Load(name) }

// Each part of an IANA name starts with a capital. That leaves out posix/…, right/…
// and the other files that a host keeps among its zones.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

// IsZoneName says whether name has the form of a zone that all hosts agree on.
func IsZoneName(name string) bool {
	return zoneName.MatchString(name) && name != "Local" && name != "Factory"
}

// Load returns the zone with an IANA name such as Europe/Berlin.
func (r *Rules) Load(name string) (*Zone, error) {
	if zone, ok := r.zones.Load(name); ok {
		return zone.(*Zone), nil
	}
	location, err := r.location(name)
	if err != nil || !IsZoneName(name) {
		return nil, fault.Field("timezone", "%.80q is not a time zone; use an IANA name such as UTC or Europe/Berlin", name)
	}
	zone, _ := r.zones.LoadOrStore(name, &Zone{location: location})
	return zone.(*Zone), nil
}

func (r *Rules) location(name string) (*time.Location, error) {
	if data, found := r.Files[name]; found && name != "UTC" {
		return time.LoadLocationFromTZData(name, data)
	}
	return time.LoadLocation(name)
}

// CompareVersions orders versions of rules, oldest first. Go does not say which
// release it has built in, so those come before all of IANA's.
func CompareVersions(a, b string) int {
	switch aIsGo, bIsGo := strings.HasPrefix(a, "go"), strings.HasPrefix(b, "go"); {
	case aIsGo && bIsGo:
		return version.Compare(a, b)
	case aIsGo:
		return -1
	case bIsGo:
		return 1
	}
	return cmp.Compare(a, b)
}
