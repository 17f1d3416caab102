package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rollupd/rollupd/internal/base/fault"
)

const (
	// Together about a fifth of the servers' default max_connections of 151. Queries,
	// audits and restores take up to 19 readers, which leaves some for everything else.
	mysqlWriters = 8
	mysqlReaders = 24

	connectTimeout = 5 * time.Second
	ioTimeout      = 30 * time.Second
	// idleTime is below wait_timeout, so the pool drops a connection before the server does.
	idleTime = 30 * time.Second
)

// sessionSettings override the server's and the DSN's.
var sessionSettings = [][2]string{
	// A lax mode clamps numbers, and cuts keys and blobs.
	{"sql_mode", "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,ERROR_FOR_DIVISION_BY_ZERO,NO_ZERO_DATE,NO_ZERO_IN_DATE'"},
	{"time_zone", "'+00:00'"},
	{"autocommit", "1"},
	{"default_storage_engine", "'InnoDB'"},
	// The server ends the transaction of a paused process, which frees its locks.
	{"wait_timeout", "60"},
	// Below ioTimeout, so that a held row is not taken for a dead server.
	{"innodb_lock_wait_timeout", "10"},
}

var (
	errConnect   = errors.New("cannot connect")
	variableName = regexp.MustCompile(`^[\w.]+$`)
)

// Error numbers of a refused login.
const (
	accessDenied           = 1045
	accessDeniedNoPassword = 1698
)

func (db *DB) openMySQL(dsn string) (err error) {
	if db.server, err = parseDSN(dsn); err != nil {
		return err
	}
	connector, err := newConnector(db.server)
	if err != nil {
		return err
	}
	db.writers = newPool(follower{connector, &db.primary, true}, mysqlWriters)
	db.readers = newPool(follower{connector, &db.primary, false}, mysqlReaders)
	db.breaker.ProbeWith(db.probe)
	db.writable.ProbeWith(db.probeWrites)
	return nil
}

// probe tells the breaker whether an outage is over.
func (db *DB) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), db.server.Timeout)
	defer cancel()
	err := db.writers.PingContext(ctx)
	if isReadOnly(err) || err != nil && !db.migrated.Load() && !connectionLost(err) {
		return nil // the server is up and refuses this node, which is for a write or Migrate to report
	}
	return err
}

// probeWrites changes no row, and is refused wherever a write would be.
func (db *DB) probeWrites() error {
	ctx, cancel := context.WithTimeout(context.Background(), db.server.Timeout)
	defer cancel()
	_, err := db.writers.ExecContext(ctx, "UPDATE stamps SET stamp = stamp WHERE name = ''")
	if refusedAsReadOnly(err) {
		db.primary.retireAll()
	}
	return err
}

// parseDSN quotes neither its input nor a parser's error: in a malformed DSN,
// any part may be the password.
func parseDSN(dsn string) (*mysql.Config, error) {
	parse := mysql.ParseDSN
	if strings.HasPrefix(dsn, "mysql://") {
		parse = parseURL
	}
	cfg, err := parse(dsn)
	if err != nil || strings.ContainsAny(cfg.DBName, "@/") || !strings.HasPrefix(cfg.Net, "tcp") && cfg.Net != "unix" {
		return nil, fault.New(fault.Invalid, "--mysql cannot be read; write user:password@tcp(host:3306)/database, "+
			"or mysql://user:password@host:3306/database with special characters percent-encoded, and check any ?parameters")
	}
	if err := takeTLS(cfg); err != nil {
		return nil, fault.New(fault.Invalid, "--mysql: %w", err)
	}
	// Any other parameter is set as a variable, and the server's refusal would quote it.
	for name := range cfg.Params {
		if !variableName.MatchString(name) || strings.EqualFold(name, "password") {
			return nil, fault.New(fault.Invalid, "--mysql has a ?parameter that is no setting; a password goes before the @, with special characters percent-encoded")
		}
	}
	if cfg.DBName == "" {
		return nil, fault.New(fault.Invalid, "--mysql names no database; end it with /rollupd or another name")
	}

	cfg.InterpolateParams = true // one round trip a statement; []byte goes as a _binary literal
	cfg.ClientFoundRows = false
	cfg.MultiStatements = false
	cfg.ColumnsWithAlias = false
	cfg.AllowAllFiles = false
	cfg.RejectReadOnly = false // it would pass a refusal off as a lost connection
	cfg.ParseTime = true
	cfg.Loc = time.UTC
	cfg.MaxAllowedPacket = 0 // ask the server
	cfg.Logger = &mysql.NopLogger{}
	cfg.Timeout = cmp.Or(cfg.Timeout, connectTimeout)
	cfg.ReadTimeout = cmp.Or(cfg.ReadTimeout, ioTimeout)
	cfg.WriteTimeout = cmp.Or(cfg.WriteTimeout, ioTimeout)
	options := []mysql.Option{mysql.Charset("utf8mb4", "utf8mb4_bin")}
	for _, setting := range sessionSettings {
		options = append(options, mysql.AddParam(setting[0], setting[1]))
	}
	return cfg, cfg.Apply(options...)
}

func parseURL(text string) (*mysql.Config, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, err
	}
	if u.Fragment != "" {
		return nil, errors.New("a # in a password leaves part of it as the host")
	}
	// The driver finds the database's name at the last slash.
	parameters := strings.ReplaceAll(u.RawQuery, "/", "%2F")
	address := u.Host
	if u.Port() == "" && address != "" {
		address += ":3306"
	}
	cfg, err := mysql.ParseDSN("tcp(" + address + ")/?" + parameters)
	if err != nil {
		return nil, err
	}
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	cfg.DBName = strings.TrimPrefix(u.Path, "/")
	return cfg, nil
}

func mysqlPool(cfg *mysql.Config, size int) (*sql.DB, error) {
	connector, err := newConnector(cfg)
	if err != nil {
		return nil, err
	}
	return newPool(connector, size), nil
}

func newConnector(cfg *mysql.Config) (boundedConnector, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return boundedConnector{}, fault.New(fault.Invalid, "--mysql: %w", err)
	}
	return boundedConnector{connector, cfg}, nil
}

func newPool(connector driver.Connector, size int) *sql.DB {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(idleTime)
	return pool
}

// boundedConnector applies the dial timeout to the handshake too: a frozen
// server still accepts connections.
type boundedConnector struct {
	driver.Connector
	cfg *mysql.Config
}

func (c boundedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err == nil {
		err = checkBinlog(ctx, conn)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		// Callers must not take this for the end of their own context.
		err = fmt.Errorf("no answer in %s: %w", c.cfg.Timeout, mysql.ErrInvalidConn)
	}
	if serverSaid(err, accessDenied, accessDeniedNoPassword) {
		// The server quotes the user, which holds the password if the colon is mistyped.
		err = &mysql.MySQLError{Number: accessDenied, Message: "Access denied"}
	}
	if err != nil {
		return nil, fmt.Errorf("%w to MySQL at %s: %w", errConnect, c.cfg.Addr, withTLSRemedy(err))
	}
	return conn, nil
}

// checkBinlog closes a connection on which InnoDB would refuse every write at READ COMMITTED.
func checkBinlog(ctx context.Context, conn driver.Conn) error {
	// Unlike SELECT, this works on a server that has dropped binlog_format.
	values, err := ask(ctx, conn, "SHOW SESSION VARIABLES WHERE Variable_name IN ('log_bin', 'sql_log_bin', 'binlog_format')")
	if err == nil && slices.Contains(values, "STATEMENT") && !slices.Contains(values, "OFF") {
		err = fault.New(fault.Invalid, "its binlog_format is STATEMENT, which cannot log rollupd's transactions; set it to ROW or MIXED")
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}
