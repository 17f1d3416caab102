package sqldb

import (
	"context"
	"crypto/rand"
)

// Restamp records that the named set of rows changes in this transaction, so
// that nodes can poll one row in place of the whole set. It also makes other
// transactions that restamp the name wait for this one.
//
// A stamp is random, since a restored database would repeat a counter's values.
func (tx *Tx) Restamp(ctx context.Context, name string) error {
	return tx.Insert(ctx,
		Insert{Table: "stamps", Columns: []string{"name", "stamp"}, Key: []string{"name"}, Update: []string{"stamp"}},
		[][]any{{name, rand.Text()}})
}

// Stamp returns the name's current stamp, which is empty before its first Restamp.
func Stamp(ctx context.Context, q Querier, name string) (string, error) {
	var stamp string
	_, err := Row(ctx, q, "SELECT stamp FROM stamps WHERE name = ?", []any{name}, &stamp)
	return stamp, err
}
