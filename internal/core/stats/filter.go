package stats

import (
	"bytes"
	"slices"
	"sort"
)

// Groups picks some of a series' groups by their keys.
type Groups interface {
	Has(group []byte) bool
	// MayHave says whether it may have a group from low to high. An empty high has no end.
	MayHave(low, high []byte) bool
}

// Names are groups in order.
type Names []string

func (n Names) from(group []byte) Names {
	return n[sort.Search(len(n), func(i int) bool { return n[i] >= string(group) }):]
}

// Has implements Groups.
func (n Names) Has(group []byte) bool {
	rest := n.from(group)
	return len(rest) > 0 && rest[0] == string(group)
}

// MayHave implements Groups.
func (n Names) MayHave(low, high []byte) bool {
	rest := n.from(low)
	return len(rest) > 0 && (len(high) == 0 || rest[0] < string(high))
}

// Filter picks groups by their fields. The zero value picks all.
type Filter struct {
	prefixes [][]byte
	// literals has the values that each field may have, in order, up to the last
	// field that is not free.
	literals [][][]byte
}

// FilterOf returns the filter that wants each of some declared fields to have one of its values.
func (l *Logic) FilterOf(values map[string][]*string) Filter {
	f := Filter{prefixes: l.groupPrefixes}
	for i, field := range l.GroupBy {
		if len(values[field]) == 0 {
			continue
		}
		f.literals = append(f.literals, make([][][]byte, i+1-len(f.literals))...)
		for _, value := range values[field] {
			f.literals[i] = append(f.literals[i], appendLiteral(nil, value))
		}
		slices.SortFunc(f.literals[i], bytes.Compare)
	}
	return f
}

// Free says whether the filter picks all groups.
func (f Filter) Free() bool { return len(f.literals) == 0 }

// Scattered says whether the filter's groups may lie anywhere among the others.
func (f Filter) Scattered() bool { return !f.Free() && f.literals[0] == nil }

// Has implements Groups.
func (f Filter) Has(group []byte) bool {
	at := 0
	for i, wanted := range f.literals {
		literal := literalAt(group, at+len(f.prefixes[i]))
		if _, found := slices.BinarySearchFunc(wanted, literal, bytes.Compare); wanted != nil && !found {
			return false
		}
		at += len(f.prefixes[i]) + len(literal)
	}
	return true
}

// MayHave implements Groups. It can tell as far as the two keys have the same values.
func (f Filter) MayHave(low, high []byte) bool {
	at := 0
	for i, wanted := range f.literals {
		at += len(f.prefixes[i])
		least, most := literalAt(low, at), literalAt(high, at)
		if wanted != nil {
			next, _ := slices.BinarySearchFunc(wanted, least, bytes.Compare)
			if next == len(wanted) || len(high) > 0 && bytes.Compare(wanted[next], most) > 0 {
				return false
			}
		}
		if !bytes.Equal(least, most) {
			break
		}
		at += len(least)
	}
	return true
}
