package sqlstore

import (
	"context"
	"database/sql"
	"slices"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// Parcel is a row of the table through which a node that has lost Redis sends its events.
type Parcel struct {
	ID       int64
	SignCode string
	// Previous and Last are the positions, in Journal, of the chunk before the parcel
	// and of its last one.
	Journal, Previous, Last uint64
	Bytes                   int
}

var parcelInsert = sqldb.Insert{
	Table:   "parcels",
	Columns: []string{"sign_code", "journal", "last_pos", "previous", "bytes", "data"},
	Key:     []string{"sign_code", "journal", "last_pos", "previous"},
}

// AddParcels stores parcels with their data, but for those that are there already.
func AddParcels(ctx context.Context, tx *sqldb.Tx, parcels []Parcel, data [][]byte) error {
	rows := make([][]any, len(parcels))
	for i, p := range parcels {
		rows[i] = []any{p.SignCode, int64(p.Journal), int64(p.Last), int64(p.Previous), len(data[i]), data[i]}
	}
	return tx.Insert(ctx, parcelInsert, rows)
}

func selectParcels(ctx context.Context, q sqldb.Querier, where string, args []any) (found []Parcel, err error) {
	err = q.Query(ctx, "SELECT id, sign_code, journal, previous, last_pos, bytes FROM parcels "+where, args, func(rows *sql.Rows) error {
		var p Parcel
		var journal int64
		err := rows.Scan(&p.ID, &p.SignCode, &journal, &p.Previous, &p.Last, &p.Bytes)
		p.Journal = uint64(journal)
		found = append(found, p)
		return err
	})
	return found, err
}

// Parcels lists all parcels, oldest first.
func Parcels(ctx context.Context, q sqldb.Querier) ([]Parcel, error) {
	return selectParcels(ctx, q, "ORDER BY id", nil)
}

// ParcelsOf lists the parcels of some series.
func ParcelsOf(ctx context.Context, q sqldb.Querier, signCodes []string) (found []Parcel, _ error) {
	for some := range slices.Chunk(signCodes, maxIn) {
		parcels, err := selectParcels(ctx, q, "WHERE sign_code IN ("+sqldb.Placeholders(len(some))+")", anys(some))
		if err != nil {
			return nil, err
		}
		found = append(found, parcels...)
	}
	return found, nil
}

// ParcelData returns the data of those parcels that are still there, by id.
func ParcelData(ctx context.Context, q sqldb.Querier, ids []int64) (map[int64][]byte, error) {
	found := make(map[int64][]byte, len(ids))
	for some := range slices.Chunk(ids, maxIn) {
		err := q.Query(ctx, "SELECT id, data FROM parcels WHERE id IN ("+sqldb.Placeholders(len(some))+")", anys(some), func(rows *sql.Rows) error {
			var id int64
			var data []byte
			err := rows.Scan(&id, &data)
			found[id] = data
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// DeleteParcels removes parcels.
func DeleteParcels(ctx context.Context, q sqldb.Querier, ids []int64) error {
	for some := range slices.Chunk(ids, maxIn) {
		if _, err := q.Exec(ctx, "DELETE FROM parcels WHERE id IN ("+sqldb.Placeholders(len(some))+")", anys(some)...); err != nil {
			return err
		}
	}
	return nil
}
