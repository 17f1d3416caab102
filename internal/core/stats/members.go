package stats

import (
	"crypto/sha256"
	"maps"
)

// MemberSize is the bytes of a Member. Among a billion distinct values, two
// share 128 bits of SHA-256 with odds of 1.5e-21.
const MemberSize = 16

// Member stands for one distinct value of a unique series.
type Member [MemberSize]byte

func memberOf(text []byte) Member {
	sum := sha256.Sum256(text)
	return Member(sum[:MemberSize])
}

// Members is a set of distinct values.
type Members struct {
	Set map[Member]struct{}
	// Spilled counts the members that SQL keeps apart from their cell, and that
	// are not in Set. They must be loaded before Set gains any other.
	Spilled int64
}

// Len returns the number of members. A nil set has none.
func (m *Members) Len() int64 {
	if m == nil {
		return 0
	}
	return int64(len(m.Set)) + m.Spilled
}

func (m *Members) add(member Member) {
	if m.Set == nil {
		m.Set = map[Member]struct{}{}
	}
	m.Set[member] = struct{}{}
}

// AddPacked adds members that stand one after the other in data.
func (m *Members) AddPacked(data []byte) {
	if m.Set == nil {
		m.Set = make(map[Member]struct{}, len(data)/MemberSize)
	}
	for ; len(data) >= MemberSize; data = data[MemberSize:] {
		m.Set[Member(data)] = struct{}{}
	}
}

func (m *Members) merge(other *Members) {
	m.Spilled += other.Spilled
	if len(m.Set) == 0 {
		m.Set = maps.Clone(other.Set)
		return
	}
	maps.Copy(m.Set, other.Set)
}
