package testenv

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const (
	clusterShards = 3
	clusterSlots  = 16384
)

// Cluster is a Redis Cluster of three shards.
type Cluster struct {
	// Masters holds each shard's master, and Replicas its replica, if any.
	// Failover swaps the two.
	Masters, Replicas []*Redis
	// URL is what --redis takes.
	URL    string
	Client *redis.ClusterClient

	t T
}

// StartCluster starts three masters, with a replica each if asked, and waits
// until all agree on the slots.
func StartCluster(t T, withReplicas bool) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	var addrs []string
	for shard := range clusterShards {
		master := c.join(shard + 1)
		master.Do("CLUSTER", "ADDSLOTSRANGE", shard*clusterSlots/clusterShards, (shard+1)*clusterSlots/clusterShards-1)
		c.Masters = append(c.Masters, master)
		addrs = append(addrs, master.Addr)
	}
	if withReplicas {
		for _, master := range c.Masters {
			replica := c.join(0)
			c.Replicas = append(c.Replicas, replica)
			Eventually(t, "the replica to know its master", func() error {
				return replica.Client.ClusterReplicate(context.Background(), nodeID(master)).Err()
			})
		}
	}
	c.awaitHealth()
	c.URL = "redis+cluster://" + strings.Join(addrs, ",")
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, Protocol: 2})
	t.Cleanup(func() { _ = c.Client.Close() })
	return c
}

// join starts a node and introduces it to all the others, which is quicker
// than waiting for gossip.
func (c *Cluster) join(epoch int) *Redis {
	c.t.Helper()
	busPort := portOf(FreeAddr(c.t))
	node := StartRedis(c.t, "cluster-enabled yes", "cluster-port "+busPort, "cluster-node-timeout 3000",
		"cluster-replica-validity-factor 0", "cluster-allow-replica-migration no", "repl-ping-replica-period 1")
	node.Do("CLUSTER", "SET-CONFIG-EPOCH", epoch)
	for _, other := range c.nodes() {
		other.Do("CLUSTER", "MEET", "127.0.0.1", portOf(node.Addr), busPort)
	}
	return node
}

// ShardOf gives the index in Masters of the shard that holds key.
func (c *Cluster) ShardOf(key string) int {
	c.t.Helper()
	for shard, master := range c.Masters {
		err := master.Client.Exists(context.Background(), key).Err()
		if err == nil {
			return shard
		}
		require.ErrorContains(c.t, err, "MOVED")
	}
	require.FailNow(c.t, "no master holds "+key)
	return 0
}

// Failover kills a shard's master, waits until its replica has been elected,
// and brings the old master back as the new replica.
func (c *Cluster) Failover(shard int) {
	c.t.Helper()
	c.Masters[shard].Kill()
	c.Masters[shard], c.Replicas[shard] = c.Replicas[shard], c.Masters[shard]
	c.Masters[shard].awaitReply("role:master", "INFO", "replication")
	c.Replicas[shard].Start()
	// It does so itself only if it hears of all its lost slots at once.
	Eventually(c.t, "the old master to follow", func() error {
		return c.Replicas[shard].Client.ClusterReplicate(context.Background(), nodeID(c.Masters[shard])).Err()
	})
	c.awaitHealth()
	c.Client.ReloadState(context.Background())
}

// MoveSlot reshards key's slot to the next shard. Keys move one at a time, so
// clients meet a slot that is split between two servers.
func (c *Cluster) MoveSlot(key string) {
	c.t.Helper()
	shard := c.ShardOf(key)
	from, to := c.Masters[shard], c.Masters[(shard+1)%clusterShards]
	slot := from.Do("CLUSTER", "KEYSLOT", key)
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", nodeID(from))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", nodeID(to))
	for {
		keys, _ := from.Do("CLUSTER", "GETKEYSINSLOT", slot, 1).([]any)
		if len(keys) == 0 {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", portOf(to.Addr), keys[0], 0, Patience.Milliseconds(), "REPLACE")
	}
	for _, master := range append([]*Redis{to, from}, c.Masters...) {
		master.Do("CLUSTER", "SETSLOT", slot, "NODE", nodeID(to))
	}
	c.awaitSameSlots()
}

// LoopSlot makes two masters redirect key's slot, which must be empty, to each other.
func (c *Cluster) LoopSlot(key string) (mend func()) {
	c.t.Helper()
	shard := c.ShardOf(key)
	owner, other := c.Masters[shard], c.Masters[(shard+1)%clusterShards]
	slot := owner.Do("CLUSTER", "KEYSLOT", key)
	owner.Do("CLUSTER", "SETSLOT", slot, "NODE", nodeID(other))
	return func() { owner.Do("CLUSTER", "SETSLOT", slot, "NODE", nodeID(owner)) }
}

func (c *Cluster) awaitHealth() {
	c.t.Helper()
	for _, replica := range c.Replicas {
		replica.awaitReply("master_link_status:up", "INFO", "replication")
	}
	for _, node := range c.nodes() {
		Eventually(c.t, "the cluster to agree", func() error {
			err := errors.Join(node.replies("cluster_state:ok", "CLUSTER", "INFO"),
				node.replies(fmt.Sprintf("cluster_known_nodes:%d\r", len(c.nodes())), "CLUSTER", "INFO"))
			for shard := range c.Replicas {
				err = errors.Join(err, node.replies("slave "+nodeID(c.Masters[shard]), "CLUSTER", "NODES"))
			}
			return err
		})
	}
}

// awaitSameSlots waits for gossip. A node that has missed another's new epoch can
// lose the next slot that it is given, and the two then redirect to each other.
func (c *Cluster) awaitSameSlots() {
	c.t.Helper()
	Eventually(c.t, "all nodes to agree on the slots", func() error {
		views := map[string]bool{}
		for _, node := range c.nodes() {
			_, info, _ := strings.Cut(node.Client.ClusterInfo(context.Background()).Val(), "cluster_current_epoch:")
			epoch, _, _ := strings.Cut(info, "\n")
			owners := map[string][]redis.SlotRange{}
			for _, shard := range node.Client.ClusterShards(context.Background()).Val() {
				for _, member := range shard.Nodes {
					owners[member.ID] = shard.Slots
				}
			}
			views[fmt.Sprint(epoch, owners)] = true
		}
		if len(views) > 1 {
			return fmt.Errorf("there are %d views", len(views))
		}
		return nil
	})
}

func (c *Cluster) nodes() []*Redis {
	return append(append([]*Redis(nil), c.Masters...), c.Replicas...)
}

func nodeID(node *Redis) string { return fmt.Sprint(node.Do("CLUSTER", "MYID")) }
