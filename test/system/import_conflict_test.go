package system_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/test/harness"
)

func TestImportStopsAtAnIDThatRecursWithOtherContent(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	const head = "Line,Start,value,note\nvm,2025-05-01 00:00,1,x\nother,2025-05-01 00:00,1,x\n"
	for _, row := range []string{"vm,2025-05-02 00:00,1,x\n", "vm,2025-05-01 00:00,2,x\n", "vm,2025-05-01 00:00,1,y\n", "vm,2025-05-01 00:00,1,\n"} {
		args := []string{"import", fileWith(t, head+row+row), "--sign-code", "s", "--map", "messageId=Line"}
		assert.Contains(t, cliOutput(t, n, 1, args...), `lines 2, 4 and 5 have the id "vm"`)
		assert.Contains(t, cliOutput(t, n, 1, append(args, "--dry-run")...), `lines 2, 4 and 5 have the id "vm"`)
		n.Get("/v1/series/s").Problem(http.StatusNotFound)
	}

	same := fileWith(t, head+"vm,2025-05-01T00:00:00,1.0,x\n")
	assert.Contains(t, cliOutput(t, n, 0, "import", same, "--sign-code", "s", "--map", "messageId=Line"), "2 counted, 1 repeated")
	revised := fileWith(t, "signCode,id,day,value,revision\na,1,2025-05-01,1,\na,1,2025-05-02,2,2\na,1,2025-05-02,3,1\nb,1,2025-05-01,4,\n")
	cliOutput(t, n, 0, "import", revised)
	cliOutput(t, n, 0, "import", revised)
	assert.Equal(t, "2", n.Total("a").Sum)
}

func TestImportNamesRowsThatAnEarlierFileContradicts(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		first := fileWith(t, "id,day,value\na,2025-05-01,1\nb,2025-05-01,2\n")
		second := fileWith(t, `[{"id":"a","day":"2025-05-01","value":1},{"id":"b","day":"2025-05-01","value":20},{"id":"c","day":"2025-05-01","value":4}]`)
		assert.Contains(t, cliOutput(t, n, 1, "import", first, second, "--sign-code", "s", "--dry-run"), "5 rows read: 4 to send, 0 skipped, 1 rejected.")
		output := cliOutput(t, n, 1, "import", first, second, "--sign-code", "s")
		assert.Contains(t, output, second+`, line 1: rejected: the id "b" is taken: value is "20" here, "2" on line 3 of `+first)
		assert.Contains(t, output, "5 rows read: 3 counted, 1 repeated, 0 skipped, 1 rejected.")
		assert.Equal(t, "7", n.Total("s").Sum)
	})
}

func TestImportNamesRowsThatTheServerHoldsWithOtherContent(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"timeShift":"-1h","timezone":"Asia/Tokyo"}`)
		rows := "id,day,value,note,paid\n"
		for id := range strings.FieldsSeq("same value time field voided voided-other revised revised-other") {
			rows += id + ",2025-05-01,1,x,2025-06-01 10:00\n"
		}
		cliOutput(t, n, 0, "import", fileWith(t, strings.Replace(rows, "time,2025", "time,2024", 1)), "--sign-code", "s")
		n.Void("s", "voided")
		n.Void("s", "voided-other")
		cliOutput(t, n, 0, "import", fileWith(t, "id,day,value,revision\nrevised,2025-05-01,10,1\nrevised-other,2025-05-01,10,1\n"), "--sign-code", "s")

		changed := strings.NewReplacer("\nvalue,2025-05-01,1", "\nvalue,2025-05-01,2", "field,2025-05-01,1,x", "field,2025-05-01,1,y",
			"other,2025-05-01,1", "other,2025-05-01,3", "2025-06-01 10:00", "01.06.2025 10:00:00").Replace(rows)
		output := cliOutput(t, n, 1, "import", fileWith(t, changed+"new,2025-05-01,100,x,\n"), "--sign-code", "s")
		for _, want := range []string{
			`line 3: rejected: the id "value" is taken: value is "2" here, "1" on the server`,
			`line 4: rejected: the id "time" is taken: timestamp is 2025-04-30T15:00:00Z here, 2024-04-30T15:00:00Z on the server`,
			`line 5: rejected: the id "field" is taken: note is "y" here, "x" on the server`,
			`line 6: skipped: the id "voided" was voided`,
			`line 7: rejected: the id "voided-other" is taken: value is "3" here, "1" in the copy that was voided`,
			`line 9: rejected: the id "revised-other" is taken: value is "3" here, "10" on the server`,
			"9 rows read: 1 counted, 2 repeated, 1 skipped, 5 rejected.",
		} {
			assert.Contains(t, output, want)
		}
		assert.Equal(t, "124", n.Total("s").Sum)
	})
}

func TestImportFindsConflictsAmongManyRows(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	n.Define("s", `{"timeShift":"-1h"}`)
	rows := func(count int, day string) string {
		var rows strings.Builder
		rows.WriteString("id,day,value\n")
		for i := range count {
			fmt.Fprintf(&rows, "m%d,%s,1\n", i, day)
		}
		return rows.String()
	}
	importing := func(code int, content string) string {
		return cliOutput(t, n, code, "import", fileWith(t, content), "--sign-code", "s")
	}
	may := rows(110_000, "2025-05-01")
	assert.Contains(t, importing(1, may+"m7,2025-05-01,2\n"), `lines 9 and 110002 have the id "m7"`)
	importing(0, may)
	assert.Contains(t, importing(1, strings.Replace(may, "m99999,2025-05-01,1", "m99999,2025-05-01,2", 1)), "0 counted, 109999 repeated, 0 skipped, 1 rejected.")

	// Few rows beside a large series are held against their own time only.
	assert.Contains(t, importing(0, rows(3000, "2025-05-01")), "0 counted, 3000 repeated")
	output := importing(1, rows(3000, "2025-06-01"))
	assert.Contains(t, output, "timestamp is 2025-06-01T00:00:00Z here, 2025-05-01T00:00:00Z on the server")
	assert.Contains(t, output, "0 counted, 0 repeated, 0 skipped, 3000 rejected.")
}

func TestReconcileAgainstSeesEveryRowOfAnIDAndEveryField(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		cliOutput(t, n, 0, "import", fileWith(t, "id,day,value,note\na,2025-05-01,1,x\nb,2025-05-01,1,x\nc,2025-05-01,1,x\nd,2025-05-01,1,x\n"), "--sign-code", "s")
		file := fileWith(t, "Line,day,value,note,unsent\na,2025-05-01,1,x,u\na,2025-05-02,1,x,u\na,2025-05-03,1,x,u\n"+
			"b,2025-05-01,1,y,u\nc,2025-05-01,1,,u\nd,2025-05-01,1,x,u\nd,2025-05-01,1,x,u\n")
		output := cliOutput(t, n, 1, "reconcile", "--against", file, "--sign-code", "s", "--map", "messageId=Line")
		assert.Regexp(t, `a +3 +different +timestamp is 2025-05-02.*2 rows with this id differ`, output)
		assert.Regexp(t, `b +5 +different +note is "y" in the file, "x" on the server`, output)
		assert.Regexp(t, `c +6 +different +note is none in the file, "x" on the server`, output)
		assert.Contains(t, output, "1 the same, 0 missing from the server, 0 missing from the file, 3 different.")
	})
}
