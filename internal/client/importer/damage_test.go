package importer

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

// edited packs a workbook again with sound checksums. A part that edit empties is left out.
func edited(t *testing.T, book string, edit func(part, content string) string) string {
	t.Helper()
	from, err := zip.NewReader(strings.NewReader(book), int64(len(book)))
	require.NoError(t, err)
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	for _, part := range from.File {
		r, err := part.Open()
		require.NoError(t, err)
		content, err := io.ReadAll(r)
		require.NoError(t, err)
		if text := edit(part.Name, string(content)); text != "" {
			w, err := to.Create(part.Name)
			require.NoError(t, err)
			_, err = io.WriteString(w, text)
			require.NoError(t, err)
		}
	}
	require.NoError(t, to.Close())
	return out.String()
}

func salesBook(t *testing.T, rows int) string {
	t.Helper()
	table := [][]any{{"day", "amount", "place"}}
	for i := range rows {
		table = append(table, []any{"2024-03-04", 101 + i, fmt.Sprint("p", i)})
	}
	return workbook(t, false, map[string][][]any{"Sheet1": table})
}

func TestACutOrFlippedContainerIsRefusedOrReadWhole(t *testing.T) {
	var csv, lines string
	for i := range 40 {
		csv += fmt.Sprintf("2024-03-04,%d,\"p %d\"\n", 101+i, i)
		lines += fmt.Sprintf(`{"day":"2024-03-04","value":%d}`+"\n", 101+i)
	}
	array := "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",\n") + "]"
	for name, test := range map[string]struct {
		content string
		step    int
	}{
		"xlsx":        {salesBook(t, 300), 41},
		"gzip CSV":    {gzipped("day,value,place\n" + csv), 1},
		"gzip NDJSON": {gzipped(lines), 1},
		"gzip array":  {gzipped(`{"data":` + array + `}`), 1},
	} {
		want := read(t, test.content, Flags{})
		for at := 2; at < len(test.content); at += test.step {
			flipped := []byte(test.content)
			flipped[at] ^= 1 << (at % 8)
			for harm, content := range map[string]string{"cut": test.content[:at], "flipped": string(flipped)} {
				if got, err := tryRead(t, content, Flags{}, wire.Series{}); err == nil {
					require.True(t, assert.ObjectsAreEqual(want, got), "%s %s at byte %d gives %d of %d events", name, harm, at, len(got.events), len(want.events))
				}
			}
		}
	}
	for at := 1; at < len(array); at++ {
		_, err := tryRead(t, array[:at], Flags{}, wire.Series{})
		require.Error(t, err, "an array cut at byte %d", at)
	}
}

func TestAWorkbookWithSoundChecksumsAndBrokenPartsIsRefused(t *testing.T) {
	const sheet = "xl/worksheets/sheet1.xml"
	replace := func(old, with string) func(string) string {
		return func(s string) string { return strings.Replace(s, old, with, 1) }
	}
	drop := func(string) string { return "" }
	for name, test := range map[string]struct {
		part string
		edit func(string) string
	}{
		"sheet cut short":   {sheet, func(s string) string { return strings.Split(s, `<row r="5"`)[0] }},
		"stray ampersand":   {sheet, replace("<v>104</v>", "<v>1&4</v>")},
		"rows out of order": {sheet, replace(`<row r="5"`, `<row r="2"`)},
		"cell out of order": {sheet, replace(`r="C5"`, `r="A5"`)},
		"bad style":         {sheet, replace(`r="B5"`, `s="x" r="B5"`)},
		"unknown string":    {sheet, replace(`<c r="B5"><v>104`, `<c r="B5" t="s"><v>104`)},
		"no strings":        {"xl/sharedStrings.xml", drop},
		"no styles":         {"xl/styles.xml", drop},
		"no sheet":          {sheet, drop},
	} {
		_, err := tryRead(t, edited(t, salesBook(t, 8), func(part, content string) string {
			if part == test.part {
				return test.edit(content)
			}
			return content
		}), Flags{}, wire.Series{})
		assert.ErrorContains(t, err, "is damaged", name)
	}
}

func TestACellWithNoResultRejectsItsRow(t *testing.T) {
	withRows := func(calculation string, rows ...string) string {
		return edited(t, salesBook(t, 0), func(_, content string) string {
			content = strings.Replace(content, "<calcPr ", "<calcPr "+calculation, 1)
			return strings.Replace(content, "</sheetData>", "<row>"+strings.Join(rows, "</row><row>")+"</row></sheetData>", 1)
		})
	}
	const day, one, formula = `<c t="str"><v>2024-03-04</v></c>`, `<c><v>1</v></c>`, `<c><f>1+1</f></c>`
	got := read(t, withRows("",
		`<c t="e"><v>#REF!</v></c>`,
		day+`<c><f>1+1</f><v>2</v></c>`,
		day+formula,
		day+`<c><f>1+1</f><v/></c>`,
		formula+formula,
		day+one+`<c t="e"><f>NA()</f><v>#N/A</v></c>`,
		day+`<c t="str"><f>""</f><v></v></c>`,
		day+`<c><f>1-1</f><v>0</v></c>`,
		`<c t="str"><v>Total</v></c>`+formula,
	), Flags{})
	assert.Equal(t, []string{"2024-03-04T00:00:00Z 2", "2024-03-04T00:00:00Z 0"}, got.events)
	want := []string{
		"2 rejected: cell A2 .*#REF!", "4 rejected: cell B4 .*formula", "5 rejected: cell B5 .*formula", "6 rejected: cell A6 .*formula",
		"7 rejected: cell C7 .*#N/A", "8 skipped: has no value", "10 skipped: is a row of totals",
	}
	assert.Regexp(t, "^"+strings.Join(want, ".*\n")+"$", strings.Join(got.problems, "\n"))

	got = read(t, withRows(`fullCalcOnLoad="1" `, day+one, day+`<c><f>1+1</f><v>0</v></c>`), Flags{})
	assert.Regexp(t, "^3 rejected: cell B3 .*formula", strings.Join(got.problems, "\n"))

	_, err := tryRead(t, withRows("", day+formula, day+formula), Flags{}, wire.Series{})
	assert.ErrorContains(t, err, "cell B2")

	months := workbook(t, false, map[string][][]any{"March": {{"day", "n"}, {"2024-03-04", 1}}, "April": {{"day", "n"}, {"2024-04-04", 777}}})
	_, err = tryRead(t, edited(t, months, func(_, content string) string {
		return strings.Replace(content, "<v>777</v>", "<f>1+1</f>", 1)
	}), Flags{}, wire.Series{})
	assert.ErrorContains(t, err, "--sheet")
}
