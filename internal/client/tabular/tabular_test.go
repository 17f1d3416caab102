package tabular

import (
	"encoding/csv"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// The two ways of reading a line must agree with encoding/csv alone, on cells
// and on line numbers, wherever the buffer ends.
func TestRowsAreThoseOfEncodingCSV(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cell := rapid.SampledFrom([]string{"1", "é", "", "a,b", "two\nlines", `say "x"`, strings.Repeat("long", 300)})
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.UseCRLF = rapid.Bool().Draw(rt, "crlf")
		require.NoError(rt, w.Write([]string{"day", "a", "b"}))
		for _, cells := range rapid.SliceOfN(rapid.SliceOfN(cell, 2, 2), 1, 100).Draw(rt, "rows") {
			require.NoError(rt, w.Write(append([]string{"2024-03-04"}, cells...)))
			w.Flush()
			if rapid.Bool().Draw(rt, "blank line") {
				text.WriteString("\n")
			}
		}

		var want, got []Row
		reader := csv.NewReader(strings.NewReader(text.String()))
		for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
			line, _ := reader.FieldPos(0)
			want = append(want, Row{Line: line, Cells: cells})
		}
		table, err := Open(t.Context(), "-", strings.NewReader(text.String()), Options{})
		require.NoError(rt, err)
		defer table.Close()
		require.NoError(rt, table.Each(t.Context(), func(row *Row) error {
			got = append(got, Row{Line: row.Line, Cells: slices.Clone(row.Cells), Problem: row.Problem})
			return nil
		}))
		require.Equal(rt, want[1:], got)
	})
}

func TestAFileWithoutAHeaderKeepsItsFirstRow(t *testing.T) {
	table, err := Open(t.Context(), "-", strings.NewReader("2024-03-04,1\n2024-03-05,2\nend of,report\n"), Options{})
	require.NoError(t, err)
	defer table.Close()
	assert.Equal(t, []Column{{Name: "column1", Unnamed: true}, {Name: "column2", Unnamed: true}}, table.Columns)
	assert.Len(t, table.Sample, 3)
}

func TestTheCopyOfAPipeIsRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	_, err := Open(t.Context(), "-", strings.NewReader(""), Options{})
	require.EqualError(t, err, "is empty")
	table, err := Open(t.Context(), "-", strings.NewReader("a,b\n"), Options{})
	require.NoError(t, err)
	require.NoError(t, table.Close())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
