package spelling

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// pieces is a date and time taken apart, before the order of the date is known.
type pieces struct {
	// numbers are the date's, as written. separator follows the first.
	numbers   [3]string
	count     int
	separator byte
	// month is set where it is written as a name.
	month int

	hasClock, hasMeridiem       bool
	hour, minute, second, nanos int

	hasOffset bool
	offset    int
	// abbreviation is a zone's, such as CEST.
	abbreviation string
}

// months has English, German, French, Spanish, Italian and Dutch names. A name
// may be cut to three letters or more.
var months = func() map[string]int {
	byName := map[string]int{}
	for i, names := range []string{
		"january januar jänner janvier enero gennaio januari", "february februar février febrero febbraio februari",
		"march märz mrz mars marzo maart mrt", "april avril abril aprile", "may mai mayo maggio mei",
		"june juni juin junio giugno", "july juli juillet julio luglio", "august août agosto augustus",
		"september septembre septiembre settembre", "october oktober octobre octubre ottobre",
		"november novembre noviembre", "december dezember décembre diciembre dicembre",
	} {
		for name := range strings.FieldsSeq(names) {
			for letters := []rune(name); len(letters) >= 3; letters = letters[:len(letters)-1] {
				byName[string(letters)] = i + 1
			}
		}
	}
	delete(byName, "jui") // juin or juillet
	return byName
}()

// fillers are the words in a date that say nothing.
var fillers = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`t at from von of de um uhr h st nd rd th 年 月 日 년 월 일
		mon tue tues wed thu thur thurs fri sat sun monday tuesday wednesday thursday friday saturday sunday
		mo di mi do fr sa so montag dienstag mittwoch donnerstag freitag samstag sonntag`) {
		words[word] = true
	}
	return words
}()

// scanTime takes apart one time. It knows no layouts, only what each piece can be.
func scanTime(rest string) (p pieces, ok bool) {
	for afterClock := false; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case isDigit(rest[0]):
			had := p.hasClock
			rest, ok = p.readNumber(rest)
			afterClock = p.hasClock && !had
		case unicode.IsLetter(r):
			rest, ok = p.readWord(rest)
		case r == '+' || r == '-' && p.hasClock && (afterClock || p.hasDate()):
			rest, ok = p.readOffset(rest)
		case p.hasOffset && (r == '(' || r == '['): // The zone's name adds nothing to its offset.
			rest = ""
		default:
			rest, ok = rest[size:], strings.ContainsRune(" ,./-_:()", r)
		}
		if !ok {
			return p, false
		}
	}
	return p, p.count > 0
}

func (p *pieces) hasDate() bool { return p.count == 3 || p.count == 2 && p.month != 0 }

func (p *pieces) readNumber(text string) (rest string, ok bool) {
	size := digitRun(text)
	digits, rest := text[:size], text[size:]
	switch {
	case !p.hasClock && size <= 2 && (p.hasDate() || strings.HasPrefix(rest, ":")):
		return p.readClock(digits, rest)
	case !p.hasClock && p.hasDate():
		return p.readFraction(rest), (size == 4 || size == 6) && p.readCompactClock(digits) && (size == 6 || !strings.HasPrefix(rest, "."))
	case p.count == 0 && size >= 8:
		p.numbers, p.count = [3]string{digits[:4], digits[4:6], digits[6:8]}, 3
		if size == 14 {
			rest = p.readFraction(rest)
		}
		return rest, size == 8 || p.readCompactClock(digits[8:])
	case p.hasDate() || size > 4 || size == 3:
		return "", false
	}
	if p.count == 0 && rest != "" {
		p.separator = rest[0]
	}
	p.numbers[p.count] = digits
	p.count++
	return rest, true
}

// readClock reads on from the hour of 13, 13:05, 13.05 or 13:05:09.250.
func (p *pieces) readClock(hour, rest string) (string, bool) {
	p.hasClock, p.hour = true, atoi(hour)
	for _, part := range []*int{&p.minute, &p.second} {
		if len(rest) < 2 || rest[0] != ':' && rest[0] != '.' || !isDigit(rest[1]) {
			return rest, true
		}
		if digitRun(rest[1:]) != 2 {
			return "", false
		}
		*part, rest = atoi(rest[1:3]), rest[3:]
	}
	return p.readFraction(rest), true
}

// readCompactClock reads HH, HHMM, HHMMSS, or that with milliseconds.
func (p *pieces) readCompactClock(digits string) bool {
	if size := len(digits); size != 2 && size != 4 && size != 6 && size != 9 {
		return false
	}
	digits += "0000000"
	p.hasClock, p.hour, p.minute, p.second = true, atoi(digits[:2]), atoi(digits[2:4]), atoi(digits[4:6])
	p.nanos += atoi(digits[6:9]) * 1e6
	return true
}

func (p *pieces) readFraction(text string) (rest string) {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || !isDigit(text[1]) {
		return text
	}
	end := 1 + digitRun(text[1:])
	p.nanos = atoi((text[1:end] + "00000000")[:9])
	return text[end:]
}

func (p *pieces) readWord(text string) (rest string, ok bool) {
	end := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	if end < 0 {
		end = len(text)
	}
	word, rest := strings.ToLower(text[:end]), text[end:]
	if after, dotted := strings.CutPrefix(strings.ToLower(rest), ".m"); dotted && (word == "a" || word == "p") {
		word, rest = word+"m", rest[len(rest)-len(after):]
	}
	switch {
	case word == "am" || word == "pm":
		ok, p.hasMeridiem = p.hasClock && p.hour >= 1 && p.hour <= 12, true
		p.hour %= 12
		if word == "pm" {
			p.hour += 12
		}
		return rest, ok
	case word == "z" || word == "utc" || word == "gmt":
		p.hasOffset = true
	case months[word] != 0 && p.month == 0 && p.count < 3:
		p.month = months[word]
	case fillers[word]:
	case p.hasClock && end >= 2 && end <= 5 && text[:end] == strings.ToUpper(word):
		p.abbreviation = text[:end]
	default:
		return "", false
	}
	return rest, true
}

// readOffset reads +1, +01, +0100 or +01:00.
func (p *pieces) readOffset(text string) (rest string, ok bool) {
	size := digitRun(text[1:])
	hours, minutes, rest := text[1:1+size], "", text[1+size:]
	if size == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if strings.HasPrefix(rest, ":") && digitRun(rest[1:]) == 2 {
		minutes, rest = rest[1:3], rest[3:]
	}
	ok = p.hasClock && p.offset == 0 && len(hours) >= 1 && len(hours) <= 2 && atoi(hours) <= maxOffsetHours && atoi(minutes) < 60
	p.hasOffset, p.offset = true, atoi(hours)*3600+atoi(minutes)*60
	if text[0] == '-' {
		p.offset = -p.offset
	}
	return rest, ok
}

func atoi(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}
