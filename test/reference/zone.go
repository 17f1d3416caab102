package reference

import (
	"sync"
	"time"
	_ "time/tzdata" // for machines with no zone files
)

var zones sync.Map

// zone loads a zone that the test itself named, once. "" is UTC.
func zone(name string) *time.Location {
	if cached, ok := zones.Load(name); ok {
		return cached.(*time.Location)
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	zones.Store(name, location)
	return location
}
