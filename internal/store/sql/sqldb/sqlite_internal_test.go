package sqldb

import (
	"database/sql"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// On macOS a plain fsync leaves the bytes in the drive's cache. Readers count
// too: whichever connection closes last moves the WAL into the database.
func TestEverySQLiteConnectionSyncsThroughTheDrivesCache(t *testing.T) {
	db, err := Open("", t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer db.Close()
	copier, err := db.sqlitePool(sqliteCopier)
	require.NoError(t, err)
	defer copier.Close()
	for name, pool := range map[string]*sql.DB{"writer": db.writers, "reader": db.readers, "copier": copier} {
		for pragma, want := range map[string]int{"fullfsync": 1, "synchronous": 2} {
			var got int
			require.NoError(t, pool.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got))
			assert.Equal(t, want, got, "%s of the %s", pragma, name)
		}
	}
}
