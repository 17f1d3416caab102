package outage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
)

const (
	// Patience is how long work may stand still before it is named.
	Patience = 10 * time.Second
	// Work that is tried seldom can meet a passing fault twice by chance.
	leastTries = 3
	// A passing fault that is not met again for this long has passed.
	forgetAfter = time.Minute

	// Work that fails rests for a part of the time that it has been failing, so
	// that the end of a fault is noticed within that part of its length.
	restDivisor = 8
	longestRest = 5 * time.Second
)

// Passing returns an error that usually ends by itself, as a fault.Unavailable does.
func Passing(text string) error { return passingError(text) }

type passingError string

func (e passingError) Error() string { return string(e) }

// Trouble is work that makes no progress.
type Trouble struct {
	// Work is a verb and its object, from a fixed set.
	Work string `json:"work"`
	// SignCode is empty unless the work is for one series.
	SignCode string `json:"signCode,omitempty"`
	Cause    string `json:"cause"`
	// Passing means that the cause may still end by itself.
	Passing bool `json:"passing,omitempty"`
}

func (t Trouble) String() string {
	return "cannot " + task{t.Work, t.SignCode}.String() + ": " + t.Cause
}

// Troubles follows the tries of all background work. It paces work that fails,
// logs each trouble once, and lists it until it ends.
type Troubles struct {
	log *slog.Logger

	mu      sync.Mutex
	failing map[task]*failure
}

type task struct{ work, signCode string }

func (k task) String() string {
	if k.signCode == "" {
		return k.work
	}
	return fmt.Sprintf("%s series %.200q", k.work, k.signCode)
}

// failure is a task's tries since its last progress.
type failure struct {
	first, last time.Time
	tries       int
	err         error
	passing     bool
	named       bool
}

func (f *failure) passed() bool { return f.passing && time.Since(f.last) > forgetAfter }

// NewTroubles returns an empty list.
func NewTroubles(log *slog.Logger) *Troubles {
	return &Troubles{log: log, failing: map[task]*failure{}}
}

// Note records how a try ended; nil means progress. A Passing or fault.Unavailable
// error is a trouble once it has lasted, and any other at once. The outage of a
// store is none, since its breaker reports it once for all work.
func (t *Troubles) Note(ctx context.Context, work, signCode string, err error) {
	if ctx.Err() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key, now := task{work, signCode}, time.Now()
	f := t.failing[key]
	if err == nil || IsOutage(err) {
		if f != nil && f.named && err == nil {
			t.log.Info("can " + key.String() + " again")
		}
		if f != nil && (err == nil || f.passing) {
			delete(t.failing, key)
		}
		return
	}
	if f == nil || f.passed() {
		f = &failure{first: now}
		t.failing[key] = f
	}
	f.last, f.err, f.passing = now, err, IsPassing(err)
	f.tries++
	if !f.named && (!f.passing || f.tries >= leastTries && now.Sub(f.first) >= Patience) {
		f.named = true
		t.log.Error("cannot "+key.String(), "error", err)
	}
}

// IsPassing says whether err is of a kind that usually ends by itself.
func IsPassing(err error) bool {
	_, passing := errors.AsType[passingError](err)
	return passing || fault.KindOf(err) == fault.Unavailable
}

// Rest returns how long work should still wait before its next try.
func (t *Troubles) Rest(work, signCode string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.failing[task{work, signCode}]
	if f == nil {
		return 0
	}
	return max(min(f.last.Sub(f.first)/restDivisor, longestRest)-time.Since(f.last), 0)
}

// Due says whether work has rested enough. Work that has not failed always has.
func (t *Troubles) Due(work, signCode string) bool { return t.Rest(work, signCode) == 0 }

// Current returns the troubles, those of no series first.
func (t *Troubles) Current() []Trouble {
	t.mu.Lock()
	defer t.mu.Unlock()
	var current []Trouble
	for key, f := range t.failing {
		if f.passed() {
			delete(t.failing, key)
		} else if f.named {
			current = append(current, Trouble{Work: key.work, SignCode: key.signCode, Cause: f.err.Error(), Passing: f.passing})
		}
	}
	slices.SortFunc(current, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(a.SignCode, b.SignCode), cmp.Compare(a.Work, b.Work))
	})
	return current
}

// List returns a sentence for each trouble, but for those of other callers' series.
func (t *Troubles) List(allows func(signCode string) bool) []string {
	var sentences []string
	for _, trouble := range t.Current() {
		if trouble.SignCode == "" || allows(trouble.SignCode) {
			sentences = append(sentences, trouble.String())
		}
	}
	return sentences
}
