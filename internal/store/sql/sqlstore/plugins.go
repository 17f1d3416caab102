package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/sdk/wire"
)

// SavePlugin points a name at a module, whose bytes the caller has compressed.
// Earlier modules stay, since series hold on to the one they were counted with.
func SavePlugin(ctx context.Context, tx *sqldb.Tx, p wire.Plugin, compressed []byte) error {
	modules := sqldb.Insert{Table: "plugin_modules", Columns: []string{"sha256", "wasm"}, Key: []string{"sha256"}}
	if err := tx.Insert(ctx, modules, [][]any{{p.SHA256, compressed}}); err != nil {
		return err
	}
	columns := []string{"name", "sha256", "bytes", "uploaded_at"}
	return tx.Insert(ctx, sqldb.Insert{Table: "plugins", Columns: columns, Key: columns[:1], Update: columns[1:]},
		[][]any{{p.Name, p.SHA256, p.Bytes, p.UploadedAt.UnixMilli()}})
}

// Plugins lists the plug-ins by name.
func Plugins(ctx context.Context, q sqldb.Querier) ([]wire.Plugin, error) {
	found := []wire.Plugin{}
	err := q.Query(ctx, "SELECT name, sha256, bytes, uploaded_at FROM plugins ORDER BY name", nil, func(rows *sql.Rows) error {
		var p wire.Plugin
		var uploaded int64
		err := rows.Scan(&p.Name, &p.SHA256, &p.Bytes, &uploaded)
		p.UploadedAt = time.UnixMilli(uploaded).UTC()
		found = append(found, p)
		return err
	})
	return found, err
}

// PluginModule returns the compressed module with a hash, or nil.
func PluginModule(ctx context.Context, q sqldb.Querier, sha256 string) (compressed []byte, err error) {
	_, err = sqldb.Row(ctx, q, "SELECT wasm FROM plugin_modules WHERE sha256 = ?", []any{sha256}, &compressed)
	return compressed, err
}

// DeletePlugin removes a name, and says whether it was there.
func DeletePlugin(ctx context.Context, q sqldb.Querier, name string) (bool, error) {
	deleted, err := sqldb.Changed(ctx, q, "DELETE FROM plugins WHERE name = ?", name)
	return deleted > 0, err
}
