package idtable

// Loader builds a table's shards in bulk, for a restore. It takes only one
// part of the ids, so that a large table is built in several passes.
type Loader struct {
	table       *Table
	part, parts uint32
	// Entries are binned by shard first, so that each bin is sorted in cache.
	bins [256][]Tagged
	// pinned keeps out the further copies of an id with many revisions.
	pinned map[Fingerprint]bool
}

// NewLoader returns a loader for one of the given number of parts.
func (t *Table) NewLoader(part, parts int) *Loader {
	return &Loader{table: t, part: uint32(part), parts: uint32(parts), pinned: map[Fingerprint]bool{}}
}

// Add takes an id, unless it belongs to another part.
func (l *Loader) Add(id []byte, tag byte) {
	fp := l.table.Fingerprint(id)
	shard := l.table.Shard(fp)
	if shard%l.parts != l.part || tag == TagPinned && l.pinned[fp] {
		return
	}
	if tag == TagPinned {
		l.pinned[fp] = true
	}
	bin := &l.bins[byte(shard/l.parts)]
	*bin = append(*bin, Tagged{fp, tag})
}

// Each calls visit with the name and value of every shard that has entries, until
// it fails.
func (l *Loader) Each(visit func(name, value []byte) error) (err error) {
	for i := 0; i < len(l.bins) && err == nil; i++ {
		l.table.eachShard(l.bins[i], func(_ uint32, name, value []byte) {
			if err == nil {
				err = visit(name, value)
			}
		})
		l.bins[i] = nil
	}
	return err
}
