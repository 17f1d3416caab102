package query

import (
	"context"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/store/ledger"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

// EachEvent calls visit with every counted event that a request picks, in ledger
// order and as of the call. An event is valid only during the call. visit may be as
// slow as it likes, since no transaction waits for it.
func (s *Service) EachEvent(ctx context.Context, r EventRequest, visit func(*event.Event) error) error {
	return s.exports.Do(ctx, func() error {
		var picked *selection
		var begun *sqlstore.Series
		var copies []event.Event
		var reader *ledger.Reader
		err := s.inSnapshot(ctx, s.exporting, r.SignCode, allSaved, func(v *snapshot) (err error) {
			begun = v.row
			if picked, err = newSelection(r, v.logic); err != nil {
				return err
			}
			if len(r.MessageIDs) > 0 {
				return eachCopy(ctx, v, r.MessageIDs, func(c ledger.Copy) error {
					if c.Withdrawal == nil {
						copies = append(copies, *c.Event)
					}
					return nil
				})
			}
			live, err := picked.live(ctx, v)
			reader = &ledger.Reader{Live: live}
			return err
		})
		send := func(events []event.Event) (err error) {
			for i := 0; i < len(events) && err == nil; i++ {
				if picked.has(&events[i]) {
					err = visit(&events[i])
				}
			}
			return err
		}
		if err == nil && reader == nil {
			return send(copies)
		}
		for err == nil && reader.More() {
			if err = s.exporting.Do(ctx, func() error { return s.fetchNext(ctx, begun, reader) }); err == nil {
				err = reader.Each(send)
			}
		}
		return err
	})
}

func (s *Service) fetchNext(ctx context.Context, begun *sqlstore.Series, reader *ledger.Reader) error {
	return s.DB.Read(ctx, func(tx *sqldb.Tx) error {
		row, err := sqlstore.GetSeries(ctx, tx, begun.SignCode)
		if err != nil {
			return err
		}
		if row == nil || row.Tally.DeletedAt != begun.Tally.DeletedAt || row.Definition.Timezone != begun.Definition.Timezone || row.Definition.Rules != begun.Definition.Rules {
			return fault.New(fault.Conflict, "series %q was deleted, or moved to another zone, during the export; start it again", begun.SignCode)
		}
		return reader.Fetch(ctx, tx)
	})
}
