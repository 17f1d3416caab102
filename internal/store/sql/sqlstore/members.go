package sqlstore

import (
	"context"
	"database/sql"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"

	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

// A small set of distinct values stands in its cell. A larger one is cut into
// parts by its members' leading bits, so that adding a few members rewrites a
// few parts and not the whole set.
const (
	maxInlineMembers = 2048
	// A part has from half this many members to this many: 16 to 32 KiB.
	membersPerPart = 2048
)

const whereMembers = whereBucket + " AND group_key = ?"

var memberUpsert = sqldb.Insert{
	Table:   "members",
	Columns: []string{"sign_code", "granularity", "bucket_start", "group_key", "part", "data"},
	Key:     []string{"sign_code", "granularity", "bucket_start", "group_key", "part"},
	Update:  []string{"data"},
}

func memberArgs(signCode string, key stats.Key) []any {
	return append(bucketArgs(signCode, key), key.Group)
}

func partBits(size int64) int { return bits.Len64(uint64(size / membersPerPart)) }

func partOf(member stats.Member, size int64) int64 {
	return int64(binary.BigEndian.Uint32(member[:]) >> (32 - partBits(size)))
}

// LoadMembers brings a stored cell's spilled members into its set.
func LoadMembers(ctx context.Context, q sqldb.Querier, signCode string, key stats.Key, members *stats.Members) error {
	if members == nil || members.Spilled == 0 {
		return nil
	}
	if members.Set == nil {
		members.Set = make(map[stats.Member]struct{}, members.Spilled)
	}
	members.Spilled = 0
	return readMembers(ctx, q, "", memberArgs(signCode, key), members)
}

func readMembers(ctx context.Context, q sqldb.Querier, where string, args []any, into *stats.Members) error {
	return q.Query(ctx, "SELECT data FROM members WHERE "+whereMembers+where, args, func(rows *sql.Rows) error {
		var data sql.RawBytes
		err := rows.Scan(&data)
		into.AddPacked(data)
		return err
	})
}

// MergeStored adds a change to a stored cell. Where the cell's set is spilled, it
// writes the new members there.
func MergeStored(ctx context.Context, tx *sqldb.Tx, signCode string, key stats.Key, stored, change *stats.Cell) error {
	if stored.Members != nil && stored.Members.Spilled > 0 && change.Members != nil {
		if err := addMembers(ctx, tx, signCode, key, stored.Members, change.Members); err != nil {
			return err
		}
		change = change.WithoutMembers()
	}
	return stored.Merge(change)
}

// SpillMembers moves a set that has grown large out of its cell.
func SpillMembers(ctx context.Context, tx *sqldb.Tx, signCode string, key stats.Key, cell *stats.Cell) error {
	members := cell.Members
	if members == nil || len(members.Set) <= maxInlineMembers {
		return nil
	}
	cell.Members = &stats.Members{Spilled: members.Len()}
	return writeMembers(ctx, tx, signCode, key, members, members.Len())
}

// addMembers adds to a spilled set, and keeps its count in stored.
func addMembers(ctx context.Context, tx *sqldb.Tx, signCode string, key stats.Key, stored, added *stats.Members) error {
	size := stored.Spilled
	touched := map[int64]bool{}
	for member := range added.Set {
		touched[partOf(member, size)] = true
	}
	held := &stats.Members{Set: make(map[stats.Member]struct{}, int64(len(touched))*size>>partBits(size))}
	for parts := range slices.Chunk(slices.Collect(maps.Keys(touched)), maxIn) {
		where := " AND part IN (" + sqldb.Placeholders(len(parts)) + ")"
		if err := readMembers(ctx, tx, where, append(memberArgs(signCode, key), anys(parts)...), held); err != nil {
			return err
		}
	}
	clear(touched)
	for member := range added.Set {
		if _, found := held.Set[member]; !found {
			held.Set[member], touched[partOf(member, size)] = struct{}{}, true
			stored.Spilled++
		}
	}
	if len(touched) == 0 {
		return nil
	}
	if partBits(stored.Spilled) != partBits(size) {
		// The set has doubled, so it is cut anew. The new parts cover the old.
		if err := readMembers(ctx, tx, "", memberArgs(signCode, key), held); err != nil {
			return err
		}
	} else {
		maps.DeleteFunc(held.Set, func(member stats.Member, _ struct{}) bool { return !touched[partOf(member, size)] })
	}
	return writeMembers(ctx, tx, signCode, key, held, stored.Spilled)
}

// writeMembers stores whole parts of a set that has size members in all.
func writeMembers(ctx context.Context, tx *sqldb.Tx, signCode string, key stats.Key, members *stats.Members, size int64) error {
	parts := map[int64][]byte{}
	for member := range members.Set {
		part := partOf(member, size)
		parts[part] = append(parts[part], member[:]...)
	}
	rows := make([][]any, 0, len(parts))
	for part, data := range parts {
		rows = append(rows, append(memberArgs(signCode, key), part, data))
	}
	return tx.Insert(ctx, memberUpsert, rows)
}

// DeleteMembers removes the spilled set of a cell that is replaced.
func DeleteMembers(ctx context.Context, tx *sqldb.Tx, signCode string, key stats.Key) error {
	_, err := tx.Exec(ctx, "DELETE FROM members WHERE "+whereMembers, memberArgs(signCode, key)...)
	return err
}
