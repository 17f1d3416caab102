package pace

import "time"

// Rule is how background work leaves room for the rest: after each round it rests
// in proportion to what the round cost, and so takes a fixed share of a core.
type Rule struct {
	Times       int
	Least, Most time.Duration
}

// After returns the rest that follows so much work.
func (r Rule) After(work time.Duration) time.Duration {
	return min(max(time.Duration(r.Times)*work, r.Least), r.Most)
}

// TurnCost is about what it takes to count a series once, however few its events.
const TurnCost = 200 * time.Microsecond

// Clock tells the time. The zero value is the machine's.
type Clock func() time.Time

// Now returns the time.
func (c Clock) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	return c()
}
