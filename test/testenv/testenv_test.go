package testenv_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/testenv"
)

func TestRedisKeepsLosesAndRollsBackItsData(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	r.Do("SET", "k", "old")
	snapshot := r.Snapshot()
	r.Do("SET", "k", "new")

	r.Restart()
	assert.Equal(t, "new", r.Do("GET", "k"))
	r.Rollback(snapshot)
	assert.Equal(t, "old", r.Do("GET", "k"))
	r.Wipe()
	assert.EqualValues(t, 0, r.Do("DBSIZE"))
}

func TestMySQLKeepsAndRollsBackItsData(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t)
	db := server.NewDatabase(t).DB
	rows := func() (n int) {
		require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM t").Scan(&n))
		return n
	}
	_, err := db.Exec("CREATE TABLE t (n INT)")
	require.NoError(t, err)
	snapshot := server.Snapshot()
	_, err = db.Exec("INSERT INTO t VALUES (1)")
	require.NoError(t, err)

	server.Kill()
	server.Start()
	assert.Equal(t, 1, rows())
	server.Rollback(snapshot)
	assert.Equal(t, 0, rows())
}

func TestSwitchoverLeavesOpenConnectionsOnALaggingReplica(t *testing.T) {
	t.Parallel()
	pair := testenv.StartReplicatedMySQL(t)
	db := pair.NewDatabase(t).DB
	_, err := db.Exec("CREATE TABLE t (n INT)")
	require.NoError(t, err)
	for before := range 2 {
		old, err := db.Conn(t.Context())
		require.NoError(t, err)
		rows := func() (n int) {
			require.NoError(t, old.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM t").Scan(&n))
			return n
		}
		pair.Switchover()
		_, err = db.Exec("INSERT INTO t VALUES (1)")
		require.NoError(t, err)
		_, err = old.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")
		require.ErrorContains(t, err, "read-only")
		assert.Equal(t, before, rows())
		pair.CatchUp()
		assert.Equal(t, before+1, rows())
		require.NoError(t, old.Close())
	}
}

func TestSentinelPromotesTheReplica(t *testing.T) {
	t.Parallel()
	s := testenv.StartSentinel(t)
	first := s.Master
	s.Failover()
	assert.Same(t, first, s.Replica)
	assert.True(t, s.Master.IsMaster())
	assert.False(t, s.Replica.IsMaster())
	assert.NoError(t, s.Client.Set(t.Context(), "k", "v", 0).Err())
}

func TestClusterMovesASlotAndFailsOver(t *testing.T) {
	t.Parallel()
	c := testenv.StartCluster(t, true)
	require.NoError(t, c.Client.MSet(t.Context(), "{k}a", "1", "{k}b", "2").Err())
	before := c.ShardOf("k")
	c.MoveSlot("k")
	shard := c.ShardOf("k")
	assert.NotEqual(t, before, shard)

	testenv.Eventually(t, "the replica to hold both keys", func() error {
		if n := c.Replicas[shard].Do("DBSIZE"); n != int64(2) {
			return fmt.Errorf("it holds %v", n)
		}
		return nil
	})
	c.Failover(shard)
	assert.Equal(t, []any{"1", "2"}, c.Masters[shard].Do("MGET", "{k}a", "{k}b"))
}

func TestServersDieWithAKilledTestProcess(t *testing.T) {
	if os.Getenv("TESTENV_DOOMED") != "" {
		fmt.Println(testenv.StartRedis(t).Addr)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	t.Parallel()
	testenv.NeedReal(t)
	doomed := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	doomed.Env = append(os.Environ(), "TESTENV_DOOMED=1", "TMPDIR="+t.TempDir())
	_, err := doomed.StdinPipe()
	require.NoError(t, err)
	output, err := doomed.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, doomed.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	addr := strings.TrimSpace(line)
	listening := func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}
	require.True(t, listening())

	require.NoError(t, doomed.Process.Kill())
	require.Error(t, doomed.Wait())
	assert.Eventually(t, func() bool { return !listening() }, testenv.Patience, testenv.Patience/5000)
}
