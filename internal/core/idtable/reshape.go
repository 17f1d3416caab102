package idtable

// step bounds the shards that one call rewrites, and so its time in Redis.
const step = 2048

// Below this many shards a table grows fourfold, because a call to Redis costs
// more than the room, and an empty shard takes none.
const smallTable = 2048

// Grow makes room for n more ids, or one step toward it. It returns the shards
// whose values Rewrite needs, and nil if there is room already.
func (t *Table) Grow(n int) []uint32 {
	needed, old := shardsFor(t.Count()+int64(n)), t.Shards
	if needed <= old {
		return nil
	}
	if old < smallTable {
		t.Shards = max(4*old, min(needed, 2*smallTable))
	} else {
		t.Shards = min(old+min(old/8, step), maxShards)
	}
	sources := make([]uint32, min(t.Shards-old, old))
	if int(old) == len(sources) {
		for i := range sources {
			sources[i] = uint32(i)
		}
		return sources
	}
	for i := range sources {
		sources[i] = shardOf(old+uint32(i), old)
	}
	return sources
}

func (t *Table) sparse() bool { return t.Shards > smallTable && shardsFor(t.Count()) < t.Shards/3 }

// Tidy takes one step of removing forgotten entries, or else of shrinking a
// table that has lost most of its ids. It returns the shards whose values
// Rewrite needs, and nil if there is nothing to do.
func (t *Table) Tidy() []uint32 {
	var sources []uint32
	switch {
	case t.Unswept > 0:
		for ; t.Unswept > 0 && len(sources) < step; t.Unswept-- {
			sources = append(sources, t.Unswept-1)
		}
	case t.sparse():
		old := t.Shards
		t.Shards -= min(old/4, step)
		for shard := t.Shards; shard < old; shard++ {
			sources = append(sources, shard, shardOf(shard, t.Shards))
		}
	}
	return sources
}

// Rewrite takes the values of the shards that Grow or Tidy named, and calls put
// for each shard that changes. An empty value is to be deleted.
func (t *Table) Rewrite(sources []uint32, values []string, put func(name, value []byte)) {
	var live [256]bool
	live[TagPinned], live[TagCorrected] = true, true
	for _, g := range t.Generations {
		live[g.Tag] = true
	}
	size := 0
	for _, value := range values {
		size += len(value)
	}
	entries, before := make([]Tagged, 0, size/EntrySize), make(map[uint32]string, len(sources))
	for i, source := range sources {
		if _, twice := before[source]; twice {
			continue
		}
		before[source] = values[i]
		for rest := values[i]; len(rest) >= EntrySize; rest = rest[EntrySize:] {
			if entry := (Tagged{Tag: rest[FingerprintSize]}); live[entry.Tag] {
				copy(entry.Fingerprint[:], rest[:FingerprintSize])
				entries = append(entries, entry)
			}
		}
	}
	t.eachShard(entries, func(shard uint32, name, value []byte) {
		if string(value) != before[shard] {
			put(name, value)
		}
		delete(before, shard)
	})
	for shard, old := range before {
		if old != "" {
			put(appendName(nil, shard), nil)
		}
	}
}
