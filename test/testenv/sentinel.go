package testenv

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which a Sentinel knows its master.
const MasterName = "main"

// Sentinel is a master and its replica, watched by one sentinel.
type Sentinel struct {
	// Master and Replica are the two servers; Failover swaps them.
	Master, Replica *Redis
	// Addr is the sentinel's host:port, and URL is what --redis takes.
	Addr, URL string
	// Client follows the master.
	Client *redis.Client

	t T
}

// StartSentinel starts the three processes, and waits until a failover can work.
func StartSentinel(t T) *Sentinel {
	t.Helper()
	master := StartRedis(t)
	s := &Sentinel{t: t, Master: master, Replica: master.StartReplica()}
	watcher := newRedis(t, []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %s 1", MasterName, portOf(master.Addr)),
		"sentinel down-after-milliseconds " + MasterName + " 2000",
		"sentinel failover-timeout " + MasterName + " 5000",
	}, "--sentinel")
	watcher.Start()
	s.Addr, s.URL = watcher.Addr, "redis+sentinel://"+watcher.Addr+"/"+MasterName
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{MasterName: MasterName, SentinelAddrs: []string{s.Addr}, Protocol: 2})
	t.Cleanup(func() { _ = s.Client.Close() })
	s.awaitReplica()
	return s
}

// Failover kills the master, waits until the sentinel has promoted the
// replica, and brings the old master back as the new replica.
func (s *Sentinel) Failover() {
	s.t.Helper()
	s.Master.Kill()
	s.Master, s.Replica = s.Replica, s.Master
	s.await("the promotion", func(sentinel *redis.SentinelClient) error {
		addr, err := sentinel.GetMasterAddrByName(context.Background(), MasterName).Result()
		if err == nil && net.JoinHostPort(addr[0], addr[1]) != s.Master.Addr {
			err = errors.New("the master is still on port " + addr[1])
		}
		return err
	})
	s.Replica.Args = append(s.Replica.Args[:2], "--replicaof", "127.0.0.1", portOf(s.Master.Addr))
	s.Replica.Start()
	s.Replica.awaitReply("master_link_status:up", "INFO", "replication")
	s.awaitReplica()
}

func (s *Sentinel) awaitReplica() {
	s.t.Helper()
	s.await("the sentinel to see the replica", func(sentinel *redis.SentinelClient) error {
		replicas, err := sentinel.Replicas(context.Background(), MasterName).Result()
		if err == nil && (len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok") {
			err = fmt.Errorf("replicas are %v", replicas)
		}
		return err
	})
}

func (s *Sentinel) await(what string, check func(*redis.SentinelClient) error) {
	s.t.Helper()
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: s.Addr, Protocol: 2})
	defer sentinel.Close()
	Eventually(s.t, what, func() error { return check(sentinel) })
}
