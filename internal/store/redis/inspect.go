package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// ErrEvicts means that a master's policy lets it drop keys when it is full.
var ErrEvicts = errors.New("this Redis may evict keys")

const oldestRedis = 7

// Info is what Inspect learns of the masters.
type Info struct {
	// Incarnation changes on a restart, a failover or a change of masters.
	Incarnation string
	// MemoryShare is the highest share of maxmemory in use, and 0 without one.
	MemoryShare float64
}

// Inspect checks that Redis is fit for use. A fault.Unavailable means that it is
// down. A fault.Invalid, which may wrap ErrEvicts, means that its settings or
// the URL must change.
func (c *Conn) Inspect(ctx context.Context) (Info, error) {
	if c.Kind == KindEmbedded {
		return Info{Incarnation: KindEmbedded}, nil
	}
	info, err := c.inspect(ctx)
	if setup, ok := errors.AsType[setupError](err); ok {
		return Info{}, fault.New(fault.Invalid, "cannot use Redis: %w", setup)
	}
	return info, err
}

func (c *Conn) inspect(ctx context.Context) (Info, error) {
	masters, err := c.Masters(ctx)
	if err != nil {
		return Info{}, err
	}
	var info Info
	var runs []string
	for _, master := range masters {
		fields, err := readInfo(ctx, master)
		if err != nil {
			return Info{}, err
		}
		if err := c.checkFit(fields); err != nil {
			return Info{}, err
		}
		// The replication id also tells of a master that was a replica in between.
		runs = append(runs, fields["run_id"]+":"+fields["master_replid"])
		used, _ := strconv.ParseFloat(fields["used_memory"], 64)
		if limit, _ := strconv.ParseFloat(fields["maxmemory"], 64); limit > 0 {
			// Redis leaves its replication and AOF buffers out of the limit.
			exempt, _ := strconv.ParseFloat(fields["mem_not_counted_for_evict"], 64)
			info.MemoryShare = max(info.MemoryShare, (used-exempt)/limit)
		}
	}
	slices.Sort(runs)
	info.Incarnation = strings.Join(runs, ",")
	return info, nil
}

func (c *Conn) checkFit(fields map[string]string) error {
	version := fields["redis_version"]
	major, _, _ := strings.Cut(version, ".")
	mode := cmp.Or(fields["redis_mode"], fields["server_mode"]) // The second is Valkey's.
	policy := fields["maxmemory_policy"]
	switch n, _ := strconv.Atoi(major); {
	case mode == "sentinel":
		return setupError("this is a Sentinel: use " + sentinelForm)
	case mode == "cluster" && c.Kind != KindCluster:
		return setupError("this is a cluster node: use " + clusterForm)
	case n < oldestRedis:
		return setupError("its version is " + version + ", and rollupd needs 7.0 or later")
	case fields["role"] == "slave" && c.Kind == KindServer:
		return setupError("this is a replica: give the address of its master")
	case policy != "noeviction" && policy != "":
		return fault.New(fault.Invalid, "%w, and with them events and totals: its maxmemory-policy is %s; set it to noeviction",
			ErrEvicts, policy)
	}
	return nil
}

// readInfo returns the fields of INFO, from all of the given sections.
func readInfo(ctx context.Context, client *goredis.Client, sections ...string) (map[string]string, error) {
	reply, err := client.InfoMap(ctx, sections...).Result()
	if err != nil {
		return nil, err
	}
	fields := map[string]string{}
	for _, section := range reply {
		for name, value := range section {
			fields[name] = value
		}
	}
	return fields, nil
}
