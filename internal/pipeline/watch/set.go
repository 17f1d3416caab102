package watch

import (
	"maps"
	"slices"
	"sync"
)

// Set gathers hints for a subscriber that looks at them later. The zero value
// is empty, and it is safe for concurrent use.
type Set struct {
	mu        sync.Mutex
	signCodes map[string]struct{}
}

// Add notes a series.
func (s *Set) Add(signCode string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.signCodes == nil {
		s.signCodes = map[string]struct{}{}
	}
	s.signCodes[signCode] = struct{}{}
}

// Empty says whether there is nothing to take.
func (s *Set) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.signCodes) == 0
}

// Sample returns up to n of the series, in the random order of a map.
func (s *Set) Sample(n int) (some []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for signCode := range s.signCodes {
		some = append(some, signCode)
		if len(some) == n {
			break
		}
	}
	return some
}

// Take empties the set and returns what it held, in order.
func (s *Set) Take() []string {
	s.mu.Lock()
	taken := s.signCodes
	s.signCodes = nil
	s.mu.Unlock()
	return slices.Sorted(maps.Keys(taken))
}
