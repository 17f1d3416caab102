package importer

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// The members of an event that have a meaning of their own.
const (
	roleID       = "messageId"
	roleSignCode = "signCode"
	roleValue    = "value"
	roleTime     = "timestamp"
	roleRevision = "revision"
	roleLogic    = "logicType"
	roleTransfer = "transferFunction"
)

var roles = []string{roleID, roleSignCode, roleValue, roleTime, roleRevision, roleLogic, roleTransfer}

// Usual names of columns, simplified.
var (
	idNames    = strings.Fields("messageid eventid id uuid guid")
	timeNames  = strings.Fields("timestamp datetime eventtime time date ts day datum zeit zeitstempel zeitpunkt fecha 时间 日期 时间戳")
	clockNames = strings.Fields("time timeofday hour hr uhrzeit zeit stunde hora heure 时间")
	startWords = strings.Fields("start begin from von beginn")
	endWords   = strings.Fields("end to until bis ende stop")
)

// simplify drops the case, spaces and punctuation of a name.
func simplify(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsNumber(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
}

// words splits a name such as "startTime (UTC)" into start, time and utc.
func words(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
}

// bare is simplify without a unit or zone in brackets, as in "Value [kWh]".
func bare(name string) string {
	if at := strings.IndexAny(name, "(["); at > 0 {
		name = name[:at]
	}
	return simplify(name)
}

func hasWord(name string, among ...string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(among, word) })
}

// saysUTC reports whether a name such as time_utc, but not "Time (UTC+1)", gives the zone.
func saysUTC(name string) bool {
	return hasWord(name, "utc", "gmt") && !strings.ContainsAny(name, "0123456789")
}

// expectedNames tells the names by which a header is known.
func expectedNames(mapping map[string]string) func(string) bool {
	known := map[string]bool{}
	for _, name := range slices.Concat(roles, idNames, timeNames) {
		known[simplify(name)] = true
	}
	for _, columns := range mapping {
		for _, name := range append(strings.Split(columns, "+"), columns) {
			known[simplify(name)] = true
		}
	}
	delete(known, "")
	return func(cell string) bool { return known[simplify(cell)] }
}
