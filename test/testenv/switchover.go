package testenv

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
)

// ReplicatedMySQL is a primary and a read-only replica behind one address, as a
// managed database has them behind one name.
type ReplicatedMySQL struct {
	// Addr sends each new connection to the server that is Primary then.
	Addr             string
	Primary, Replica *MySQL

	t     T
	relay *relay
}

// StartReplicatedMySQL starts both servers for the length of the test.
func StartReplicatedMySQL(t T) *ReplicatedMySQL {
	t.Helper()
	r := &ReplicatedMySQL{t: t}
	start := func(id int) *MySQL {
		options := []string{"--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", fmt.Sprint("--server-id=", id), "--log-slave-updates"}
		if !IsMariaDB(t) {
			options = append(options, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
		}
		return StartMySQL(t, options...)
	}
	r.Primary, r.Replica = start(1), start(2)
	r.Replica.SetReadOnly(true)
	r.CatchUp()
	r.relay = startRelay(t, r.Primary.Addr)
	r.Addr = r.relay.addr
	return r
}

// NewDatabase makes an empty database. Its DSN and its DB follow the primary.
func (r *ReplicatedMySQL) NewDatabase(t T) *Database {
	t.Helper()
	d := r.Primary.NewDatabase(t)
	r.Replica.databases.Store(r.Primary.databases.Load())
	require.NoError(t, d.DB.Close())
	d.DSN, d.Addr = strings.Replace(d.DSN, d.Addr, r.Addr, 1), r.Addr
	d.DB = open(t, d.DSN)
	d.DB.SetMaxIdleConns(0)
	return d
}

// Switchover makes the replica the primary, with no loss. Connections that are
// open stay with the old primary, which is read-only and lags until CatchUp.
func (r *ReplicatedMySQL) Switchover() {
	r.t.Helper()
	r.Primary.SetReadOnly(true)
	r.CatchUp()
	r.Replica.operate("STOP REPLICA", "RESET REPLICA ALL")
	r.Primary, r.Replica = r.Replica, r.Primary
	r.Primary.SetReadOnly(false)
	r.relay.target.Store(&r.Primary.Addr)
}

// CatchUp makes the replica follow the primary, and waits until it has all that
// the primary has now.
func (r *ReplicatedMySQL) CatchUp() {
	r.t.Helper()
	port := portOf(r.Primary.Addr)
	follow := []string{"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = " + port + ", SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1"}
	position, wait := "SELECT @@gtid_executed", "SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', %d)"
	if r.Primary.mariaDB {
		follow = []string{
			"SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos",
			"CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = " + port + ", MASTER_USER = 'root', MASTER_USE_GTID = slave_pos",
		}
		position, wait = "SELECT @@gtid_binlog_pos", "SELECT MASTER_GTID_WAIT('%s', %d)"
	}
	r.Replica.operate("STOP REPLICA")
	r.Replica.operate(append(follow, "START REPLICA")...)
	waited := r.Replica.value(fmt.Sprintf(wait, r.Primary.value(position), int(Patience.Seconds())))
	require.Equal(r.t, "0", waited, "the replica did not catch up:\n%s", r.Replica.Log())
}
