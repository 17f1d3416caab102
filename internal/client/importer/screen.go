package importer

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/rollupd/rollupd/internal/client/tabular"
)

// hashPiles keeps a pile of a billion ids' hashes to 32 MB.
const hashPiles = 256

// noteID keeps a hash of a row's id, by which screen knows whether it has any work.
func (f *file) noteID(ids *piles, row *tabular.Row) error {
	var hash uint64
	for _, column := range f.id {
		hash = xxh3.HashStringSeed(row.Cell(column), hash)
	}
	var record [8]byte
	binary.LittleEndian.PutUint64(record[:], hash)
	return ids.add(hash, record[:])
}

// anyIDRecurs may be wrong only in saying yes.
func (s *Source) anyIDRecurs(ctx context.Context) (recurs bool, err error) {
	defer s.ids.discard()
	seen := map[uint64]struct{}{}
	err = s.ids.each(ctx, func(records []byte) error {
		for ; len(records) > 0 && !recurs; records = records[8:] {
			before := len(seen)
			seen[binary.LittleEndian.Uint64(records)] = struct{}{}
			recurs = len(seen) == before
		}
		return nil
	}, func() error {
		clear(seen)
		return nil
	})
	return recurs, err
}

// filesWithIDs leaves out the files whose ids are their content, and so cannot differ from it.
func (s *Source) filesWithIDs() []*file {
	return slices.DeleteFunc(slices.Clone(s.files), func(f *file) bool { return f.id == nil })
}

// clash is the rows that have one id and revision.
type clash struct {
	first *copyOf
	// rows counts those of first's file that differ from it, lines has the
	// first few of them, and detail says how the very first does.
	rows   int
	lines  []int
	detail string
}

// screen finds the rows that share an id and a revision, but not their
// content. Within one file it fails, since the column is then no id, and no row
// is more right than another. A row that an earlier file contradicts is
// rejected, as it would be if the files were imported one by one.
func (s *Source) screen(ctx context.Context, tally *Tally) error {
	if recurs, err := s.anyIDRecurs(ctx); !recurs || err != nil {
		return err
	}
	all := s.newCopies(s.Rows())
	defer all.discard()
	all.byRevision = true
	if err := eachRecord(ctx, s.filesWithIDs(), &Tally{}, all.addRow); err != nil {
		return err
	}
	const linesNamed = 9
	var earliest *clash
	clashes := 0
	err := gather(ctx, all, func(c *clash, row *copyOf) error {
		if c.first == nil {
			c.first = row
			return nil
		}
		switch detail := row.differences(c.first, "here"); {
		case detail == "":
		case row.file != c.first.file:
			tally.note(row.origin, idTaken(row, detail))
		case c.rows == 0:
			c.rows, c.lines, c.detail = 1, []int{row.line}, row.differences(c.first, fmt.Sprint("on line ", row.line))
		case c.rows < linesNamed:
			c.rows, c.lines = c.rows+1, append(c.lines, row.line)
		default:
			c.rows++
		}
		return nil
	}, func(c *clash) error {
		if c.rows > 0 {
			clashes++
			if earliest == nil || c.first.row < earliest.first.row {
				earliest = c
			}
		}
		return nil
	})
	if err != nil || earliest == nil {
		return err
	}
	return earliest.explain(clashes - 1)
}

func idTaken(row *copyOf, detail string) error {
	return fmt.Errorf("the id %s is taken: %s", quote(string(row.ID)), detail)
}

func (c *clash) explain(otherIDs int) error {
	lines := []string{strconv.Itoa(c.first.line)}
	for _, line := range c.lines {
		lines = append(lines, strconv.Itoa(line))
	}
	if more := c.rows - len(c.lines); more > 0 {
		lines = append(lines, fmt.Sprint(more, " more"))
	}
	others := ""
	if otherIDs > 0 {
		others = fmt.Sprintf(" The same goes for %d more id(s).", otherIDs)
	}
	f, last := c.first.file, len(lines)-1
	return f.fault(fmt.Errorf("lines %s and %s have the id %s in column %s, but differ: %s.%s\n"+
		"To count every row, join the id with what tells them apart, as in --map messageId=COLUMN+COLUMN, or use none with --map messageId=. "+
		"If some rows correct others, number them and add --map revision=COLUMN",
		strings.Join(lines[:last], ", "), lines[last], quote(string(c.first.ID)), f.namesOf(f.id...), c.detail, others))
}
