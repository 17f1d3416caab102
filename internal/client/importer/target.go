package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/sdk/wire"
)

// target is a series that one file's rows go to.
type target struct {
	// scope is set by bind.
	*scope
	// zone is that of the file's local times, or nil if it is not known.
	zone *calendar.Zone
	// zoneReason says where zone came from.
	zoneReason string
	need       valueNeed
}

// valueNeed is what a series asks of an event's value.
type valueNeed struct {
	// optional means that an event counts without a value, and text that the
	// value need not be a number. verbatim means that 7 and 007 differ.
	optional, text, verbatim bool
}

func needOf(logicType, transfer, uniqueField string) valueNeed {
	need := valueNeed{optional: logicType == "count" || strings.HasPrefix(logicType, "plugin:")}
	if logicType == "unique" {
		need.verbatim = uniqueField == "" || uniqueField == roleValue
		need.optional = !need.verbatim
	}
	if transfer != "" {
		need.verbatim = false
		need.optional = !strings.Contains(transfer, roleValue) || strings.ContainsAny(transfer, "?")
	}
	need.text = need.optional || need.verbatim || transfer != ""
	return need
}

// applySignCode puts --sign-code in the place of a file's own column. With
// narrow, it instead picks that series out of a file that has several.
func (s *Source) applySignCode(narrow bool) error {
	wanted := s.settings.signCode
	for _, f := range s.files {
		switch {
		case wanted == "":
			continue
		case len(f.targets) <= 1:
			f.ignoreSignCode = true
		case !narrow:
			return f.fault(fmt.Errorf("column %s names %d series; leave out --sign-code to keep them apart, or add --map signCode= to join them",
				f.namesOf(f.signCode), len(f.targets)))
		}
		f.targets = map[string]*target{wanted: {}}
	}
	return nil
}

// bind tells the files about the series that exist, and fails if one needs
// numbers that its file does not clearly give.
func (s *Source) bind(known map[string]wire.Series) error {
	s.scopes = nil
	scopes := map[string]*scope{}
	for index, signCode := range s.signCodes() {
		scopes[signCode] = newScope(signCode, index, known[signCode])
		s.scopes = append(s.scopes, scopes[signCode])
	}
	for _, f := range s.files {
		for signCode, t := range f.targets {
			t.scope = scopes[signCode]
			t.need = needOf(t.series.LogicType, t.series.TransferFunction, t.series.UniqueField)
			if err := f.chooseZone(t); err != nil {
				return f.fault(err)
			}
			if f.noValue != nil && !t.need.optional && f.logic == none && f.transfer == none {
				return f.fault(f.noValue)
			}
			if f.unclearValue != nil && !t.need.verbatim {
				return f.fault(f.unclearValue)
			}
		}
	}
	return nil
}

func (f *file) chooseZone(t *target) (err error) {
	switch {
	case f.timesSayUTC():
		t.zoneReason = "as the column's name says"
		t.zone, err = calendar.Load("UTC")
	case f.settings.zone != nil:
		t.zone, t.zoneReason = f.settings.zone, "from --timezone"
	case t.series.Timezone != "":
		t.zoneReason = "the series' zone"
		t.zone, err = calendar.Load(t.series.Timezone)
	}
	return err
}

var errNoZone = errors.New("has no offset, and the series' zone is not known; add --timezone")

// zoneless lists the targets whose local times cannot be read yet.
func (s *Source) zoneless() (targets []*target) {
	for _, f := range s.files {
		for _, t := range f.targets {
			if f.localTimes && t.zone == nil {
				targets = append(targets, t)
			}
		}
	}
	return targets
}

// Reading says how one file is read, for the user to check.
type Reading struct {
	File string `json:"file"`
	// Notes are lines such as: value: "price", decimal comma.
	Notes []string `json:"notes"`
}

func (s *Source) readings() (readings []Reading) {
	for _, f := range s.files {
		readings = append(readings, Reading{f.name, f.describe()})
	}
	return readings
}

func (f *file) describe() (notes []string) {
	note := func(label string, parts ...string) {
		notes = append(notes, label+": "+strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "))
	}
	when := func(condition bool, format string, args ...any) string {
		if !condition {
			return ""
		}
		return fmt.Sprintf(format, args...)
	}
	t := f.table
	note("format", string(t.Format), when(t.Delimiter != 0, "divided by %q", t.Delimiter), when(t.Sheet != "", "sheet %q", t.Sheet),
		when(len(t.Above) > 0, "%d line(s) above the header left out", len(t.Above)))

	zones := map[string]bool{}
	for _, target := range f.targets {
		if target.zone != nil {
			zones[fmt.Sprintf("%s (%s)", target.zone.Name(), target.zoneReason)] = true
		}
	}
	note(roleTime, f.namesOf(slices.Concat(f.date, f.clock)...), f.timeFormat.String(), when(f.datesOnly, "no time of day"),
		when(f.zone != none, "local times in the zone that column %s gives", f.namesOf(max(f.zone, 0))),
		when(f.localTimes && f.zone == none, "local times in %s", strings.Join(slices.Sorted(maps.Keys(zones)), " and ")))

	if f.value == none {
		note(roleValue, "none")
	} else {
		note(roleValue, f.namesOf(f.value), when(f.marks[f.value] != 0, "decimal %s", f.marks[f.value]), when(f.unit.Unit != "", "in %s", f.unit.Unit))
	}
	note(roleID, cmp.Or(f.namesOf(f.id...), "made from each row's content"))
	for i, column := range []int{f.signCode, f.revision, f.logic, f.transfer} {
		if column != none && (i > 0 || !f.ignoreSignCode) {
			note([]string{roleSignCode, roleRevision, roleLogic, roleTransfer}[i], f.namesOf(column))
		}
	}
	return notes
}
