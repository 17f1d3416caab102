package system_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// cliOutput runs a command that must exit with code, and gives all that it printed.
func cliOutput(t *testing.T, n *harness.Node, code int, args ...string) string {
	t.Helper()
	result := n.CLI(args...)
	require.Equal(t, code, result.Code, "rollupd %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout + result.Stderr
}

func TestImportKeepsTheFirstColumnAndTheLastRow(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		for signCode, content := range map[string]string{
			"csv":    "\ufefftimestamp,value\r\n2024-03-04T10:00:00Z,1\r\n2024-03-04T11:00:00Z,2",
			"ndjson": "\ufeff" + `{"timestamp":"2024-03-04T10:00:00Z","value":1}` + "\n" + `{"timestamp":"2024-03-04T11:00:00Z","value":2}`,
		} {
			args := []string{"import", fileWith(t, content), "--sign-code", signCode}
			assert.Contains(t, cliOutput(t, n, 0, args...), "2 rows read: 2 counted, 0 repeated, 0 skipped, 0 rejected.")
			assert.Contains(t, cliOutput(t, n, 0, args...), "2 rows read: 0 counted, 2 repeated")
			assert.Equal(t, []string{"2024-03-04T00:00:00Z 3"}, bucketValues(n.Rollups(signCode, "")))
		}
	})
}

func TestImportNamesLocalTimesThatAreNoneOrTwoInstants(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		file := fileWith(t, "timestamp,value\n2024-03-31T02:30:00,1\n2024-10-27T02:30:00,2\n2024-07-13T00:00:00,4\n")
		output := cliOutput(t, n, 1, "import", file, "--sign-code", "s", "--timezone", "Europe/Berlin")
		assert.Contains(t, output, `line 2: rejected: timestamp: "2024-03-31T02:30:00" does not exist in Europe/Berlin`)
		assert.Contains(t, output, `line 3: rejected: timestamp: "2024-10-27T02:30:00" occurs twice in Europe/Berlin`)
		assert.Contains(t, output, "3 rows read: 1 counted, 0 repeated, 0 skipped, 2 rejected.")
		assert.Equal(t, []string{"2024-07-13T00:00:00+02:00 4"}, bucketValues(n.Rollups("s", "granularity=hour")))
	})
}

func TestImportTakesTheZoneOfTheSeriesOrTheServer(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--timezone", "Asia/Tokyo")
	n.Define("old", `{"timezone":"America/Denver"}`)
	file := fileWith(t, "sign_code,time,value\nold,2024-01-01 23:00,1\nnew,2024-01-01 23:00,2\n")
	assert.Contains(t, cliOutput(t, n, 0, "import", file, "--dry-run"), "Nothing was sent.")
	n.Get("/v1/series/new").Problem(http.StatusNotFound)

	assert.Contains(t, cliOutput(t, n, 0, "import", file), "America/Denver (the series' zone) and Asia/Tokyo")
	assert.Equal(t, []string{"2024-01-01T23:00:00-07:00 1"}, bucketValues(n.Rollups("old", "granularity=hour")))
	assert.Equal(t, []string{"2024-01-01T23:00:00+09:00 2"}, bucketValues(n.Rollups("new", "granularity=hour")))
}

func TestImportSendsNothingIfAnyFileIsAmbiguous(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	output := cliOutput(t, n, 1, "import", fileWith(t, "day,value\n2024-03-04,1\n"), fileWith(t, "day;value\n2024-03-04;1,234\n"), "--sign-code", "s")
	assert.Contains(t, output, "--decimal")
	n.Get("/v1/series/s").Problem(http.StatusNotFound)
}

func TestImportFromAPipeCountsEqualRowsOnceAcrossRequests(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	const ids = 25_000
	var rows strings.Builder
	rows.WriteString("messageId,timestamp,value\n")
	for i := range 2 * ids {
		fmt.Fprintf(&rows, "m%d,1728658311693,1\n", i%ids)
	}
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), "import", "-", "--sign-code", "s", "--url", n.URL, "--format", "json")
	cmd.Stdin = strings.NewReader(rows.String())
	out, err := cmd.Output()
	require.NoError(t, err)
	var result struct{ Read, Counted, Repeated int }
	require.NoError(t, json.Unmarshal(out, &result))
	assert.Equal(t, struct{ Read, Counted, Repeated int }{2 * ids, ids, ids}, result)
	assert.Equal(t, fmt.Sprint(ids), n.Total("s").Sum)
}

func TestImportNamesTheLinesThatAWorkerRejects(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	n.Define("s", `{"transferFunction":"value / parts","groupBy":["region"]}`)
	output := cliOutput(t, n, 1, "import", fileWith(t, "Day,Value,Parts,REGION\n2024-03-04,6,2,eu\n2024-03-04,6,0,eu\n2024-03-04,,1,eu\n"), "--sign-code", "s")
	assert.Regexp(t, "line 3: rejected: .*division by zero", output)
	assert.Contains(t, output, "3 rows read: 1 counted, 0 repeated, 1 skipped, 1 rejected.")
	assert.Equal(t, "3", n.Rollups("s", "filter=region:eu").Total.Sum)
}

func TestImportOfRevisionsGivesTheSameTotalsInEitherOrder(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start()
	older := fileWith(t, "id,time,mag,updated\na,2024-03-04T10:00Z,1,2024-03-04T10:05Z\nb,2024-03-04T11:00Z,2,2024-03-04T11:05Z\n")
	newer := fileWith(t, "id,time,mag,updated\nb,2024-03-05T11:00Z,20,2024-03-09T00:00Z\nc,2024-03-06T10:00Z,4,2024-03-06T10:05Z\n")
	assert.Contains(t, cliOutput(t, n, 0, "import", older, newer, "--sign-code", "x", "--map", "revision=updated"), "3 counted, 0 repeated, 0 skipped, 0 rejected, 1 revised.")
	assert.Contains(t, cliOutput(t, n, 0, "import", newer, older, "--sign-code", "y", "--map", "revision=updated"), "3 counted, 1 repeated")
	assert.Equal(t, "25", n.Total("x").Sum)
	assert.Equal(t, n.Rollups("x", "").Buckets, n.Rollups("y", "").Buckets)
}

func TestImportWithAKeyThatMayOnlyIngest(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--admin-key", "an-admin-key-for-this-test")
	key, err := n.Client.CreateKey(t.Context(), wire.Key{Scope: "ingest"})
	require.NoError(t, err)
	args := []string{"import", fileWith(t, "time,value\n2024-03-04 10:00,1\n"), "--sign-code", "s", "--key", key.Secret}
	assert.Contains(t, cliOutput(t, n, 1, args...), "add --timezone")
	assert.Contains(t, cliOutput(t, n, 0, append(args, "--timezone", "UTC")...), "may not read the series")
	assert.Equal(t, "1", n.Total("s").Sum)
}

func TestExportedEventsImportIntoAnEmptyServerToTheSameTotals(t *testing.T) {
	definitions := map[string]string{"sum": `{"groupBy":["a.b"],"timezone":"Asia/Kathmandu"}`, "unique": `{"logicType":"unique"}`}
	const events = `{"messageId":"=1+1","signCode":"sum","value":-2.5,"timestamp":"2024-03-04T18:14:59.999999999Z","a":{"b":"=x"}}
{"messageId":"null","signCode":"sum","value":"9007199254740993.1234567890123456789","timestamp":1709577000,"a":{"b":null}}
{"messageId":"empty","signCode":"sum","value":4,"timestamp":1709577000,"a":{"b":""},"logicType":"subtract"}
{"messageId":"empty ","signCode":"sum","value":8,"timestamp":"1969-07-20T20:17:00Z","transferFunction":"-value * 2"}
{"messageId":"revised","signCode":"sum","value":16,"timestamp":1709577000,"revision":1}
{"messageId":"revised","signCode":"sum","value":32,"timestamp":1719577000,"revision":2}
{"messageId":"voided","signCode":"sum","value":64,"timestamp":1709577000}
{"messageId":"1","signCode":"unique","value":7,"timestamp":1709577000}
{"messageId":"2","signCode":"unique","value":"007","timestamp":1709577000}
{"messageId":"3","signCode":"unique","value":"@ann\r\n","timestamp":1709577000}
{"messageId":"4","signCode":"unique","value":"@ann\n","timestamp":1709577000}`
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		define := func(n *harness.Node) *harness.Node {
			for signCode, definition := range definitions {
				n.Define(signCode, definition)
			}
			return n
		}
		from := define(s.Start())
		from.PostWait(events).Expect(http.StatusOK)
		from.Void("sum", "voided")
		require.Equal(t, "4", harness.Text(from.Total("unique").Value))

		for _, format := range []string{"csv", "ndjson"} {
			to := define(harness.Embedded(t).Start())
			for signCode, query := range map[string]string{"sum": "granularity=hour&groupBy=a.b", "unique": ""} {
				file := fileWith(t, cliOutput(t, from, 0, "events", "export", signCode, "--format", format))
				cliOutput(t, to, 0, "import", file)
				assert.Equal(t, from.Rollups(signCode, query), to.Rollups(signCode, query), format)
				assert.Contains(t, cliOutput(t, to, 0, "reconcile", "--against", file), "0 missing from the server, 0 missing from the file, 0 different")
			}
		}
	})
}

func TestReconcileAgainstAFileNamesEachIDAndChangesNothing(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy":["region"]}`)
		n.Save(ev("s", "same", "1.5", "2024-03-04"), ev("s", "value", "2", "2024-03-04"), ev("s", "time", "1", "2024-03-04"),
			ev("s", "group", "1", "2024-03-04", "region", "eu"), ev("s", "extra", "1", "2024-03-04"), ev("s", "april", "1", "2024-04-04"))
		file := fileWith(t, "ID;Zeit;Betrag;Region\nsame;04.03.2024 12:00;1,50;\nvalue;04.03.2024 12:00;3;\ntime;04.03.2024 13:00;1;\n"+
			"group;04.03.2024 12:00;1;us\nlost;04.03.2024 12:00;1;\nmay;04.05.2024 12:00;1;\n")
		before := n.Total("s")

		result := n.CLI("reconcile", "--against", file, "--sign-code", "s", "--from", "2024-03", "--to", "2024-04", "--format", "json")
		require.Equal(t, 1, result.Code, result.Stderr)
		var report struct {
			Same       int
			Mismatches []struct{ MessageID, Kind, Detail string }
		}
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result.Stderr)
		assert.Equal(t, 1, report.Same)
		var got []string
		for _, m := range report.Mismatches {
			got = append(got, m.MessageID+": "+m.Kind+": "+m.Detail)
		}
		assert.ElementsMatch(t, []string{
			`value: different: value is "3" in the file, "2" on the server`,
			`time: different: timestamp is 2024-03-04T13:00:00Z in the file, 2024-03-04T12:00:00Z on the server`,
			`group: different: region is "us" in the file, "eu" on the server`,
			`lost: missing from server: value "1" at 2024-03-04T12:00:00Z`,
			`extra: missing from file: value "1" at 2024-03-04T12:00:00Z`,
		}, got)
		assert.Equal(t, before, n.Total("s"))
	})
}
