package scripts

import (
	"context"

	"github.com/rollupd/rollupd/internal/core/idtable"
	"github.com/rollupd/rollupd/internal/store/redis"
)

type field struct {
	hash redis.Key
	name string
}

func (c *Chain) remember(edits *redis.Edits) {
	for hash := redis.IDs + 1; hash < redis.KeyCount && c.known != nil; hash++ {
		for name, value := range edits.Hashes[hash].All {
			c.known[field{hash, name}] = string(value)
		}
	}
}

// ReadFields returns fields of the hashes, ids aside, as the writes leave them.
func (c *Chain) ReadFields(ctx context.Context, fields *redis.Fields) (*redis.Fields, error) {
	if c.known == nil {
		if err := c.Flush(ctx); err != nil {
			return nil, err
		}
		return c.scripts.ReadFields(ctx, c.slice.SignCode, fields)
	}
	var unknown, values redis.Fields
	for hash, names := range fields {
		for _, name := range names {
			if _, known := c.known[field{redis.Key(hash), name}]; !known {
				unknown[hash] = append(unknown[hash], name)
			}
		}
	}
	read, err := c.read(ctx, &unknown)
	if err != nil {
		return nil, err
	}
	for hash, names := range fields {
		for i, name := range unknown[hash] {
			c.known[field{redis.Key(hash), name}] = read[hash][i]
		}
		for _, name := range names {
			values[hash] = append(values[hash], c.known[field{redis.Key(hash), name}])
		}
	}
	return &values, nil
}

// ReadShards returns shards of the id table, as the writes leave them.
func (c *Chain) ReadShards(ctx context.Context, shards []uint32) ([]string, error) {
	if err := c.prune(); err != nil {
		return nil, err
	}
	var fields redis.Fields
	names := idtable.Names(shards)
	fields[redis.IDs] = names
	read, err := c.read(ctx, &fields)
	if err != nil {
		return nil, err
	}
	// Redis may have run any number of the open writes first. Going through them
	// all in order ends at the same values.
	values := read[redis.IDs]
	for _, w := range c.open {
		rewritten := make(map[string][]byte, len(w.shards.Set)/2)
		for name, value := range w.shards.All {
			rewritten[name] = value
		}
		for i, name := range names {
			if value, found := rewritten[name]; found {
				values[i] = string(value)
			}
			values[i] = w.added.Onto(shards[i], values[i])
		}
	}
	return values, nil
}

func (c *Chain) read(ctx context.Context, fields *redis.Fields) (*redis.Fields, error) {
	c.send(ctx)
	return c.scripts.ReadFields(ctx, c.slice.SignCode, fields)
}
