package testenv

import (
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// MySQL is one real MariaDB or MySQL server.
type MySQL struct {
	*Process
	// Addr is host:port. Restarts keep it. The user root has no password.
	Addr string

	mariaDB     bool
	dataDir     string
	reservation io.Closer
	databases   atomic.Int64
}

// Database is an empty database of a test's own.
type Database struct {
	// DSN is in the Go driver's form, which --mysql takes.
	DSN string
	// Name is the database's name, and Addr its server's host:port.
	Name, Addr string
	// DB may do anything on the server. It is closed when the test ends.
	DB *sql.DB
}

var shared struct {
	sync.Mutex
	server *MySQL
}

// NewDatabase makes a database on the server that all tests of this process
// share. A test that breaks the server starts its own, with StartMySQL.
func NewDatabase(t T) *Database {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = startMySQL(t, nil)
	}
	return shared.server.NewDatabase(t)
}

// StartMySQL starts a server for the length of the test. Its options, such as
// "--innodb-buffer-pool-size=2G", override the defaults, which suit tests:
// small, and safe against a killed process but not against a power cut.
func StartMySQL(t T, options ...string) *MySQL {
	t.Helper()
	m := startMySQL(t, options)
	t.Cleanup(func() {
		m.Kill()
		_ = m.reservation.Close()
		_ = os.RemoveAll(m.dataDir)
	})
	return m
}

func mysqlProgram(t T) string { return findProgram(t, "ROLLUPD_TEST_MYSQL", "mariadbd") }

// IsMariaDB tells which of the two servers the tests run.
func IsMariaDB(t T) bool {
	t.Helper()
	version, err := exec.Command(mysqlProgram(t), "--version").Output()
	require.NoError(t, err)
	return strings.Contains(string(version), "MariaDB")
}

// MySQLPath is a value for PATH in which the server's own client programs come first.
func MySQLPath(t T) string {
	t.Helper()
	return filepath.Dir(mysqlProgram(t)) + string(filepath.ListSeparator) + os.Getenv("PATH")
}

func startMySQL(t T, options []string) *MySQL {
	t.Helper()
	program := mysqlProgram(t)

	// A socket's path holds about 100 bytes, too few for t.TempDir.
	dir := SharedDir(t)
	m := &MySQL{dataDir: filepath.Join(dir, "data"), mariaDB: IsMariaDB(t)}
	m.Addr, m.reservation = reserveAddr(t)
	common := []string{"--no-defaults", "--datadir=" + m.dataDir, "--tmpdir=" + dir, "--innodb-buffer-pool-size=128M"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	var install []string
	if m.mariaDB {
		common = append(common, "--innodb-log-file-size=32M")
		install = slices.Concat([]string{"mariadb-install-db"}, common, []string{"--auth-root-authentication-method=normal", "--skip-test-db"})
	} else {
		common = append(common, "--mysqlx=OFF", "--skip-log-bin")
		install = slices.Concat([]string{program}, common, []string{"--initialize-insecure"})
	}
	output, err := exec.Command(install[0], install[1:]...).CombinedOutput()
	require.NoError(t, err, "%s", output)

	m.Process = NewProcess(t, filepath.Join(dir, "log"), slices.Concat([]string{program}, common, []string{
		"--bind-address=127.0.0.1", "--port=" + portOf(m.Addr), "--socket=" + filepath.Join(dir, "socket"),
		"--max-connections=1000", "--performance-schema=OFF", "--innodb-flush-log-at-trx-commit=2",
	}, options)...)
	m.Start()
	m.addOperator()
	return m
}

// addOperator makes the account that steers the server. MariaDB has no
// super_read_only, so there root gives up the right to write regardless.
func (m *MySQL) addOperator() {
	m.t.Helper()
	m.run("root", "SET sql_log_bin = 0", "CREATE USER operator@localhost", "GRANT ALL ON *.* TO operator@localhost WITH GRANT OPTION")
	if m.mariaDB {
		m.operate("SET sql_log_bin = 0", "REVOKE READ_ONLY ADMIN ON *.* FROM root@localhost, root@'127.0.0.1'")
	}
}

// SetReadOnly makes the server refuse writes, also root's, or take them again.
// Connections stay open.
func (m *MySQL) SetReadOnly(on bool) {
	m.t.Helper()
	variable := "read_only"
	if on && !m.mariaDB {
		variable = "super_read_only"
	}
	m.operate(fmt.Sprintf("SET GLOBAL %s = %t", variable, on))
}

func (m *MySQL) operate(statements ...string) {
	m.t.Helper()
	m.run("operator", statements...)
}

// run runs the statements on one connection.
func (m *MySQL) run(user string, statements ...string) {
	m.t.Helper()
	db := open(m.t, m.dsnOf(user, ""))
	defer db.Close()
	for _, statement := range statements {
		_, err := db.Exec(statement)
		require.NoError(m.t, err, statement)
	}
}

func (m *MySQL) value(query string) (value string) {
	m.t.Helper()
	db := open(m.t, m.dsn(""))
	defer db.Close()
	require.NoError(m.t, db.QueryRow(query).Scan(&value), query)
	return value
}

// Start runs the server on its data, and waits until it answers.
func (m *MySQL) Start() {
	m.t.Helper()
	m.Process.Start()
	db := open(m.t, m.dsn(""))
	defer db.Close()
	m.Await(db.Ping)
}

// Stop shuts the server down cleanly.
func (m *MySQL) Stop() {
	m.t.Helper()
	m.Terminate()
}

// Restart is Stop, then Start.
func (m *MySQL) Restart() {
	m.t.Helper()
	m.Stop()
	m.Start()
}

// Snapshot takes a backup for Rollback. The server is down meanwhile.
func (m *MySQL) Snapshot() string {
	m.t.Helper()
	m.Stop()
	snapshot := m.t.TempDir()
	require.NoError(m.t, os.CopyFS(snapshot, os.DirFS(m.dataDir)))
	m.Start()
	return snapshot
}

// Rollback kills the server and starts it from a backup.
func (m *MySQL) Rollback(snapshot string) {
	m.t.Helper()
	m.Kill()
	require.NoError(m.t, os.RemoveAll(m.dataDir))
	require.NoError(m.t, os.CopyFS(m.dataDir, os.DirFS(snapshot)))
	m.Start()
}

// NewDatabase makes an empty database on this server.
func (m *MySQL) NewDatabase(t T) *Database {
	t.Helper()
	name := fmt.Sprintf("test%d", m.databases.Add(1))
	server := open(t, m.dsn(""))
	defer server.Close()
	_, err := server.Exec("CREATE DATABASE " + name)
	require.NoError(t, err)

	d := &Database{DSN: m.dsn(name), Name: name, Addr: m.Addr, DB: open(t, m.dsnOf("operator", name))}
	t.Cleanup(func() { _ = d.DB.Close() })
	return d
}

func (m *MySQL) dsn(database string) string { return m.dsnOf("root", database) }

func (m *MySQL) dsnOf(user, database string) string { return user + "@tcp(" + m.Addr + ")/" + database }

func open(t T, dsn string) *sql.DB {
	t.Helper()
	config, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	// Broken connections are expected here, and are reported as errors anyway.
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	require.NoError(t, err)
	return sql.OpenDB(connector)
}
