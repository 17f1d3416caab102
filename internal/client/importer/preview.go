package importer

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/client"
)

// previewRows is how many of each file's events a preview shows.
const previewRows = 5

// Preview is what an import would send.
type Preview struct {
	Readings []Reading      `json:"files"`
	First    []PreviewRow   `json:"first"`
	Totals   []PreviewTotal `json:"totals"`
	Tally
}

// PreviewRow is one of a file's first events.
type PreviewRow struct {
	Line      int             `json:"line"`
	MessageID string          `json:"messageId"`
	Timestamp time.Time       `json:"timestamp"`
	Value     string          `json:"value"`
	Fields    json.RawMessage `json:"fields,omitempty"`
}

// PreviewTotal adds up one series' rows, repeats included and untransformed.
type PreviewTotal struct {
	SignCode string    `json:"signCode"`
	Events   int64     `json:"events"`
	Sum      string    `json:"sum"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
}

// Preview reads the files and changes nothing. It asks the server for the
// series' definitions, and does without them if it gets no answer.
func (s *Source) Preview(ctx context.Context, server *client.Client) (*Preview, error) {
	if err := s.bindIfKnown(ctx, server); err != nil {
		return nil, err
	}
	p := &Preview{Readings: s.readings(), First: []PreviewRow{}, Totals: []PreviewTotal{}}
	if err := s.screen(ctx, &p.Tally); err != nil {
		return nil, err
	}
	sums, targets, shown := make([]decimal.Decimal, len(s.scopes)), make([]*target, len(s.scopes)), make([]int, len(s.files))
	err := eachRecord(ctx, s.files, &p.Tally, func(r *record) error {
		t := r.target
		if shown[r.file.index] < previewRows {
			shown[r.file.index]++
			value, _ := r.Field(roleValue)
			p.First = append(p.First, PreviewRow{r.line, string(r.ID), t.show(r.Time), string(value.Text), json.RawMessage(string(r.Fields))})
		}
		t.extend(r.Time)
		sums[t.index], targets[t.index] = sums[t.index].Add(r.Value), t
		return nil
	})
	for i, t := range targets {
		if t != nil {
			p.Totals = append(p.Totals, PreviewTotal{t.signCode, t.events, sums[i].String(), t.show(t.first), t.show(t.last)})
		}
	}
	p.sort()
	return p, err
}

func (s *Source) bindIfKnown(ctx context.Context, server *client.Client) error {
	if err := s.applySignCode(false); err != nil {
		return err
	}
	lookCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	signCodes := slices.DeleteFunc(s.signCodes(), func(signCode string) bool { return signCode == "" })
	known, _ := lookUp(lookCtx, server, signCodes) // The reading says what is assumed instead.
	if err := s.bind(known); err != nil {
		return err
	}
	return s.assumeUTC()
}

func (s *Source) assumeUTC() error {
	utc, err := calendar.Load("UTC")
	for _, t := range s.zoneless() {
		t.zone, t.zoneReason = utc, "assumed, as the series' zone is not known; see --timezone"
	}
	return err
}

func (t *target) show(instant event.Time) time.Time {
	if t.zone == nil {
		return instant.UTC()
	}
	return t.zone.Time(instant.Sec, instant.Nanos)
}
