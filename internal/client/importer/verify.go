package importer

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

const (
	// lookUpBytes keeps a URL below the 8 KiB that proxies take by default.
	lookUpBytes = 6 << 10
	// maxWaiting is how many rows wait to have their ids looked up together.
	maxWaiting = 1000
)

// verifier names the accepted rows that the server dropped for another copy of
// their id. The server drops a repeat whatever it holds, and only counts it.
type verifier struct {
	server *client.Client
	result *Result
	// numbered means that the files have revisions, so that a row below the
	// server's is only an older one.
	numbered bool
	waiting  []*copyOf
}

// verify goes through the series that have seen repeats. It exports the events
// that their rows may repeat, and looks up the ids that it does not find there.
func (s *Source) verify(ctx context.Context, server *client.Client, repeated map[string]wire.Series, result *Result) error {
	files := s.filesWithIDs()
	if len(files) == 0 || len(repeated) == 0 {
		return nil
	}
	expected := s.Rows()
	for _, series := range repeated {
		expected += series.Counted
	}
	all := s.newCopies(expected)
	defer all.discard()
	exported := make([]bool, len(s.scopes))
	for i, sc := range s.scopes {
		series, hasRepeats := repeated[sc.signCode]
		if !hasRepeats || sc.events == 0 {
			continue
		}
		sc.series, exported[i] = series, true // The import may have created it.
		q, err := sc.worthExporting()
		if err != nil {
			return err
		}
		if err := all.download(ctx, server, sc, q); err != nil {
			return err
		}
	}
	err := eachRecord(ctx, files, &Tally{}, func(r *record) error {
		if !exported[r.target.index] || result.rejects(r.row) {
			return nil
		}
		return all.addRow(r)
	})
	if err != nil {
		return err
	}

	v := &verifier{server: server, result: result, numbered: slices.ContainsFunc(files, func(f *file) bool { return f.revision != none })}
	err = gather(ctx, all, func(held *[]*copyOf, one *copyOf) error {
		if one.file == nil {
			*held = append(*held, one)
			return nil
		}
		return v.check(ctx, one, *held)
	}, func(*[]*copyOf) error { return nil })
	if err != nil {
		return err
	}
	return v.lookUpWaiting(ctx)
}

// worthExporting is the time that the rows cover, or all time where that costs
// little more. Only that shows an id which was counted again at a distant time.
func (sc *scope) worthExporting() (client.EventQuery, error) {
	const few = 100_000
	if sc.series.Counted <= 2*sc.events+few {
		return client.EventQuery{}, nil
	}
	shift, err := sc.shift()
	from, to := sc.first.UTC().Add(shift), sc.last.UTC().Add(shift+time.Second)
	return client.EventQuery{From: from.Format(time.RFC3339), To: to.Format(time.RFC3339)}, err
}

// check holds a row against the counted copies in the export.
func (v *verifier) check(ctx context.Context, row *copyOf, held []*copyOf) error {
	switch {
	case len(held) > 0 && (v.numbered || held[0].Revision == 0):
		v.judge(row, held)
	case len(held) == 0 && !v.numbered && v.result.Pending == 0 && v.result.Rejected >= listedRejects:
		// No more rows are listed, so the details are not worth a look-up.
		v.name(row, idTaken(row, "the server counts no such event at its time"))
	default:
		v.waiting = append(v.waiting, row)
	}
	if len(v.waiting) < maxWaiting {
		return nil
	}
	return v.lookUpWaiting(ctx)
}

func (v *verifier) lookUpWaiting(ctx context.Context) error {
	// Rows that are near each other are mostly in one block of the ledger.
	slices.SortFunc(v.waiting, func(a, b *copyOf) int { return cmp.Or(a.scope.index-b.scope.index, cmp.Compare(a.row, b.row)) })
	for len(v.waiting) > 0 {
		sc, size := v.waiting[0].scope, 0
		var ids []string
		for _, row := range v.waiting {
			if row.scope != sc || size > lookUpBytes {
				break
			}
			ids, size = append(ids, string(row.ID)), size+len("&messageId=")+len(url.QueryEscape(string(row.ID)))
		}
		list, err := v.server.Events(ctx, sc.signCode, client.EventQuery{MessageIDs: ids})
		if err != nil {
			return err
		}
		held := map[string][]*copyOf{}
		for _, e := range list.Events {
			held[e.MessageID] = append(held[e.MessageID], copyOfListed(e))
		}
		for i, id := range ids {
			if copies := held[id]; copies != nil { // Otherwise the row is still on its way.
				v.judge(v.waiting[i], copies)
			}
		}
		v.waiting = v.waiting[len(ids):]
	}
	v.waiting = nil
	return nil
}

func copyOfListed(e wire.Event) *copyOf {
	kind := map[string]event.Kind{"voided": event.Voided, "revised": event.Revised}[e.State]
	one := &copyOf{Event: event.Event{Time: event.TimeOf(e.Timestamp), Revision: e.Revision, Kind: kind, Fields: e.Fields}}
	if e.Value == nil {
		return one
	}
	if number, err := decimal.Parse([]byte(*e.Value)); err == nil {
		one.ValueKind, one.Value = event.Number, number
	} else {
		one.ValueKind, one.Text = event.Text, []byte(*e.Value)
	}
	return one
}

// judge takes the server's copies of a row's id, the newest first.
func (v *verifier) judge(row *copyOf, held []*copyOf) {
	newest := held[0]
	detail, matched := "", false
	for _, one := range held {
		if one.Revision != row.Revision {
			continue
		}
		found := row.differences(one, "here")
		matched = matched || found == ""
		if one.Kind == event.Counted {
			detail = cmp.Or(detail, found)
		}
	}
	older := v.numbered && row.Revision < newest.Revision
	pending := newest.Kind == event.Counted && row.Revision > newest.Revision
	if detail == "" && !matched && !older && !pending {
		detail = row.differences(newest, "here")
	}
	switch {
	case detail != "" && matched:
		v.name(row, fmt.Errorf("the id %s is counted twice, as it came again after the series' dedupWindow: %s", quote(string(row.ID)), detail))
	case detail != "":
		v.name(row, idTaken(row, detail))
	case newest.Kind == event.Voided:
		v.name(row, skip(fmt.Sprintf("the id %s was voided", quote(string(row.ID)))))
	}
}

// name moves a row out of the accepted ones.
func (v *verifier) name(row *copyOf, reason error) {
	r := v.result
	r.note(row.origin, reason)
	r.Accepted--
	for _, figure := range []*int64{&r.Repeated, &r.Pending, &r.Counted} {
		if *figure > 0 {
			*figure--
			return
		}
	}
}
