package event

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// FromStream reads an entry that a producer added to a series' stream, given as
// name, value, name, value. e owns its memory. After an error e holds what
// could be read, for showing in the list of rejects, and must not be counted.
func FromStream(fields []string, signCode string, arrivalMs int64, e *Event) error {
	var d draft
	size := 0
	for _, text := range fields {
		size += len(text)
	}
	d.checkSize(size)
	if len(fields) > 2*MaxFields {
		d.note(tooManyFields())
	}
	tooLarge := d.problem != nil

	memory := make([]byte, 0, min(size, MaxBytes)+len(signCode)+len(fields))
	keep := func(text string) []byte {
		start := len(memory)
		memory = append(memory, text...)
		return memory[start:len(memory):len(memory)]
	}
	for ; len(fields) >= 2; fields = fields[2:] {
		name, text := fields[0], fields[1]
		switch s := slotOf([]byte(name)); {
		case tooLarge && s != slotID:
		case s == slotSignCode && text != signCode:
			d.note(fault.Field("signCode", "%q is not the series of this stream, %q; leave it out or use that series' stream", excerpt([]byte(text)), signCode))
		case s == slotSignCode:
		case s != slotNone:
			d.set(s, Value{StringField, keep(text)})
		default:
			start := len(memory)
			var nameErr, textErr error
			memory, nameErr = jsontext.AppendQuote(memory, name)
			middle := len(memory)
			memory, textErr = jsontext.AppendQuote(memory, text)
			if nameErr != nil || textErr != nil {
				d.note(notUnicode(excerpt([]byte(name))))
			}
			d.others = append(d.others, member{memory[start:middle], memory[middle:]})
		}
	}
	d.set(slotSignCode, Value{StringField, keep(signCode)})
	_, err := d.finish(arrivalMs, e)
	return err
}
