package sqldb_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/test/testenv"
)

func TestBothPoolsFollowASwitchover(t *testing.T) {
	t.Parallel()
	pair := testenv.StartReplicatedMySQL(t)
	d := pair.NewDatabase(t)
	db := sqltest.Open(t, d.DSN)
	createThings(t, db)
	require.Zero(t, countThings(t, db))

	pair.Switchover()
	require.NoError(t, insert(t, db, things, []any{"own", 1, nil}), "a write is done again on the new primary")
	assert.Equal(t, 1, countThings(t, db), "and no read misses it")

	pair.Switchover()
	_, err := d.DB.Exec("INSERT INTO things (name) VALUES ('of another node')")
	require.NoError(t, err)
	testenv.Eventually(t, "a node that only reads to follow", func() error {
		if n := countThings(t, db); n != 2 {
			return fmt.Errorf("it sees %d rows", n)
		}
		return nil
	})
}

func TestReadOnlyServerIsReadAndNotWritten(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t)
	d := server.NewDatabase(t)
	db := sqltest.Open(t, d.DSN)
	createThings(t, db)
	server.SetReadOnly(true)
	// On MariaDB, the server itself would let the second one write.
	for _, db := range []*sqldb.DB{db, sqltest.Open(t, strings.Replace(d.DSN, "root@", "operator@", 1))} {
		err := insert(t, db, things, []any{"a", 1, nil})
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))
		assert.ErrorContains(t, err, "read-only")
		assert.ErrorContains(t, db.Writable(), "read-only")
		assert.Zero(t, countThings(t, db))
	}
	server.SetReadOnly(false)
	testenv.Eventually(t, "the recovery", db.Writable)
	require.NoError(t, insert(t, db, things, []any{"a", 1, nil}))
}

func TestFullDiskShowsThoughSmallWritesWork(t *testing.T) {
	db := sqltest.Open(t, "")
	createThings(t, db)
	sqltest.Exec(t, db, "PRAGMA max_page_count = 1") // no more than there are
	assert.Equal(t, fault.Unavailable, fault.KindOf(insert(t, db, things, []any{"large", 1, make([]byte, 1<<20)})))
	require.NoError(t, insert(t, db, things, []any{"small", 1, nil}))
	assert.ErrorContains(t, db.Health(), "free space")
}

func TestServerSettings(t *testing.T) {
	t.Parallel()
	own, other := testenv.NewCertificate(t, "db.invalid"), testenv.NewCertificate(t, "db.invalid")
	d := testenv.StartMySQL(t, "--log-bin=binlog", "--server-id=1",
		"--ssl-ca="+own.CAFile, "--ssl-cert="+own.CertFile, "--ssl-key="+own.KeyFile).NewDatabase(t)
	url := "mysql://root@" + d.Addr + "/" + d.Name + "?"

	t.Run("no room for prepared statements stops no insert", func(t *testing.T) {
		db := sqltest.Open(t, d.DSN)
		createThings(t, db)
		_, err := d.DB.Exec("SET GLOBAL max_prepared_stmt_count = 0")
		require.NoError(t, err)
		rows := make([][]any, 2500)
		for i := range rows {
			rows[i] = []any{fmt.Sprint(i), i, []byte{0, '\''}}
		}
		require.NoError(t, insert(t, db, things, rows...))
		assert.Equal(t, len(rows), countThings(t, db))
	})

	t.Run("TLS is used as asked", func(t *testing.T) {
		for parameters, encrypted := range map[string]bool{
			"ssl-mode=DISABLED": false, "ssl-mode=preferred": true, "ssl-mode=REQUIRED": true, "tls=skip-verify": true,
			"ssl-mode=VERIFY_CA&ca_file=" + own.CAFile:                              true,
			"server_name=db.invalid&ca_file=" + own.CAFile:                          true,
			"server_name=db.invalid&tls=true&ca_file=" + own.CAFile:                 true,
			"server_name=db.invalid&ssl-mode=VERIFY_IDENTITY&ca_file=" + own.CAFile: true,
		} {
			var name, cipher string
			_, err := sqldb.Row(t.Context(), sqltest.Open(t, url+parameters), "SHOW SESSION STATUS LIKE 'Ssl_cipher'", nil, &name, &cipher)
			require.NoError(t, err)
			assert.Equal(t, encrypted, cipher != "", parameters)
		}
	})

	t.Run("a certificate of another authority or host is refused", func(t *testing.T) {
		for _, parameters := range []string{
			"tls=true", "ssl-mode=VERIFY_IDENTITY&server_name=db.invalid", "ca_file=" + own.CAFile, "server_name=db.invalid&ca_file=" + other.CAFile,
			"ssl-mode=VERIFY_CA&ca_file=" + other.CAFile, "ssl-mode=REQUIRED&ca_file=" + other.CAFile,
		} {
			err := sqltest.Unmigrated(t, url+parameters).Migrate(t.Context())
			assert.Equal(t, fault.Invalid, fault.KindOf(err), parameters)
			assert.ErrorContains(t, err, "?ca_file=", parameters)
		}
	})

	t.Run("TLS parameters that disagree are refused", func(t *testing.T) {
		for _, parameters := range []string{
			"ssl-mode=hunter2", "ssl-mode=VERIFY_CA", "ssl-mode=REQUIRED&tls=false", "ca_file=missing.pem", "ca_file=ca.pem?password=hunter2",
			"tls=skip-verify&ca_file=" + own.CAFile, "ssl-mode=PREFERRED&ca_file=" + own.CAFile,
		} {
			_, err := sqldb.Open(url+parameters, "", slog.New(slog.DiscardHandler))
			require.Equal(t, fault.Invalid, fault.KindOf(err), parameters)
			assert.NotContains(t, strings.ToLower(err.Error()), "hunter2")
		}
	})

	t.Run("a binary log of statements is refused", func(t *testing.T) {
		_, err := d.DB.Exec("SET GLOBAL binlog_format = 'STATEMENT'")
		require.NoError(t, err)
		err = sqltest.Unmigrated(t, d.DSN).Migrate(t.Context())
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
		assert.ErrorContains(t, err, "set it to ROW")
	})
}
