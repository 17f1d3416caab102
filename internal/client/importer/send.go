package importer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

// patience is how long the counters may stand still before an import stops
// waiting for events that the server has accepted.
const patience = 10 * time.Second

// Observer follows an import. Progress and Retry are called from several goroutines.
type Observer struct {
	// Start is called once nothing can stop the first event from being sent.
	Start func([]Reading)
	// Progress is told how many more rows the server has answered for.
	Progress func(rows int)
	Retry    func(err error, pause time.Duration)
}

// Result is the outcome of an import. Every row read is skipped, rejected or accepted.
type Result struct {
	Readings []Reading `json:"files"`
	Tally
	// Accepted rows are kept by the server. They divide into the four below,
	// which come from the series' counters.
	Accepted int64 `json:"accepted"`
	Counted  int64 `json:"counted"`
	Repeated int64 `json:"repeated"`
	// Revised rows replaced a counted event.
	Revised int64 `json:"revised"`
	// Pending rows were not counted yet, or the key may not see whether they were.
	Pending int64 `json:"pending"`
	// Notes qualify the figures.
	Notes []string `json:"notes,omitempty"`
}

// Send imports the files, and waits until their events are counted, or else saved. It
// returns a result whenever it has begun to send, even with an error.
func (s *Source) Send(ctx context.Context, server *client.Client, saved bool, observer Observer) (*Result, error) {
	if err := s.requireSeries(); err != nil {
		return nil, err
	}
	if err := s.applySignCode(false); err != nil {
		return nil, err
	}
	result := &Result{}
	before, err := s.prepareSeries(ctx, server, result)
	if err != nil {
		return nil, err
	}
	result.Readings = s.readings()
	observer.Start(result.Readings)

	up := newUploader(ctx, server, &result.Tally, saved, observer)
	err = up.finish(eachRecord(up.ctx, s.files, &result.Tally, up.add))
	defer result.sort()
	result.Accepted, result.Pending = up.accepted.Load(), up.accepted.Load()
	if err != nil {
		return result, err
	}
	if before == nil {
		result.Notes = append(result.Notes, "This key may not read the series, so counted rows cannot be told from repeated ones, nor from those whose id is taken.")
		return result, nil
	}
	repeated, err := s.account(ctx, server, before, up, result)
	if err == nil {
		err = s.verify(ctx, server, repeated, result)
	}
	if err != nil {
		return result, fmt.Errorf("every row is sent, but what became of them cannot be read: %w", err)
	}
	return result, nil
}

// prepareSeries looks the series up, screens the rows, and defines the new
// series whose zone matters. It returns them as they are before the import, or
// nil if the key may not read them.
func (s *Source) prepareSeries(ctx context.Context, server *client.Client, result *Result) (map[string]wire.Series, error) {
	known, err := lookUp(ctx, server, s.signCodes())
	if err != nil && client.StatusOf(err) != http.StatusForbidden {
		return nil, err
	}
	if err := s.bind(known); err != nil {
		return nil, err
	}
	var undefined []string
	for _, t := range s.zoneless() { // An empty definition gets the server's default zone.
		undefined = append(undefined, t.signCode)
	}
	if known == nil && undefined != nil {
		return nil, fmt.Errorf("the times have no offset, so add --timezone: this key may not look up the series' zone: %w", err)
	}
	// A stop must leave no series behind, and any one zone tells local times apart.
	if err := cmp.Or(s.assumeUTC(), s.screen(ctx, &result.Tally)); err != nil || known == nil {
		return nil, err
	}

	var patch wire.SeriesPatch
	if s.settings.zone != nil {
		patch.Timezone, undefined = new(s.settings.zone.Name()), s.signCodes()
	}
	created := 0
	for _, signCode := range undefined {
		if _, exists := known[signCode]; !exists {
			if known[signCode], err = server.PutSeries(ctx, signCode, patch); err != nil {
				return nil, fmt.Errorf("define the series %s: %w", signCode, err)
			}
			created++
			if created == 1 {
				result.Notes = append(result.Notes, fmt.Sprintf("New series follow the calendar of %s.", known[signCode].Timezone))
			}
		}
	}
	return known, s.bind(known)
}

// account divides the accepted rows by how the series' counters have moved.
// It returns the series that have seen repeats.
func (s *Source) account(ctx context.Context, server *client.Client, before map[string]wire.Series, up *uploader, result *Result) (map[string]wire.Series, error) {
	var settled, lateRejects int64
	for moved := time.Now(); ; {
		after, err := lookUp(ctx, server, s.signCodes())
		if err != nil {
			return nil, err
		}
		var change wire.Series
		repeated := map[string]wire.Series{}
		for signCode, now := range after {
			was := before[signCode]
			// A void lowers Counted, and is none of the import's doing.
			change.Counted += now.Counted + now.Voided - was.Counted - was.Voided
			change.Duplicates += now.Duplicates - was.Duplicates
			change.Revised += now.Revised - was.Revised
			change.Rejected += now.Rejected - was.Rejected
			if now.Duplicates > was.Duplicates {
				repeated[signCode] = now
			}
		}
		if up.unconfirmed.Load() {
			lateRejects = max(0, change.Rejected-up.rejected.Load())
		}
		if total := change.Counted + change.Duplicates + change.Revised + lateRejects; total != settled {
			settled, moved = total, time.Now()
		}
		if !up.unconfirmed.Load() || settled >= result.Accepted || time.Since(moved) > patience {
			result.settle(change, lateRejects)
			return repeated, nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *Result) settle(change wire.Series, lateRejects int64) {
	left := r.Accepted
	take := func(n int64) int64 {
		n = min(max(n, 0), left)
		left -= n
		return n
	}
	lateRejects = take(lateRejects)
	if lateRejects > 0 {
		r.Accepted, r.Rejected = r.Accepted-lateRejects, r.Rejected+lateRejects
		r.Notes = append(r.Notes, "Some rows were rejected after they were sent; rollupd events rejects lists them.")
	}
	r.Revised, r.Counted, r.Repeated = take(change.Revised), take(change.Counted), take(change.Duplicates)
	r.Pending = left
	if left > 0 {
		r.Notes = append(r.Notes, "The pending rows are kept, and will count once a worker gets to them; see rollupd status.")
	}
	if change.Counted+change.Duplicates+change.Revised > r.Accepted {
		r.Notes = append(r.Notes, "Other events or retries reached the series meanwhile, so some rows given as counted may be repeats.")
	}
}
