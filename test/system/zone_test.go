package system_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// postAt sends an event whose timestamp is this text.
func postAt(n *harness.Node, signCode, id, value, timestamp string) harness.Reply {
	return n.PostWait(fmt.Sprintf(`{"messageId": %q, "signCode": %q, "value": %s, "timestamp": %q}`, id, signCode, value, timestamp))
}

func TestTimeWithNoOffsetFollowsAChangeOfZone(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("born", `{"timezone": "Asia/Shanghai"}`)
		for _, signCode := range []string{"born", "moved"} {
			postAt(n, signCode, "local", "1", "2024-10-31T20:00:00.000000007").Expect(http.StatusOK)
			postAt(n, signCode, "instant", "2", "2024-10-31T19:00:00Z").Expect(http.StatusOK)
			postAt(n, signCode, "voided", "4", "2024-10-31T21:00:00").Expect(http.StatusOK)
			postAt(n, signCode, "revised", "8", "2024-10-01T03:00:00").Expect(http.StatusOK)
			n.PostWait(`{"messageId": "revised", "signCode": "` + signCode + `", "value": 16, "revision": 1}`).Expect(http.StatusOK)
			n.Void(signCode, "voided")
		}
		n.Rebuild("moved", `{"timezone": "Asia/Shanghai"}`)
		assert.Equal(t, []string{"2024-10-01T00:00:00+08:00 17", "2024-11-01T00:00:00+08:00 2"}, bucketValues(n.Rollups("moved", "granularity=month")))
		assert.Equal(t, n.Rollups("born", "granularity=hour").Buckets, n.Rollups("moved", "granularity=hour").Buckets)

		n.Void("moved", "revised")
		n.Rebuild("moved", `{"timezone": "America/Los_Angeles"}`)
		assert.Equal(t, []string{"2024-10-31T12:00:00-07:00 2", "2024-10-31T20:00:00-07:00 1"}, bucketValues(n.Rollups("moved", "granularity=hour")))
		n.RequireCleanAudit()
	})
}

func TestRejectWithNoOffsetIsRetriedInTheNewZone(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "1 / value"}`)
		postAt(n, "s", "a", "0", "2024-10-31T20:00:00").Expect(http.StatusUnprocessableEntity)
		n.Define("s", `{"transferFunction": "", "timezone": "Asia/Shanghai"}`)
		n.Request(http.MethodPost, harness.SeriesPath("s")+"/rejects/retry", "").Expect(http.StatusOK)
		assert.Equal(t, []string{"2024-10-31T20:00:00+08:00 0"}, bucketValues(n.Rollups("s", "granularity=hour")))
	})
}

func TestChangeOfZoneStopsAtATimeThatTheZoneSkips(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		postAt(n, "s", "fine", "1", "2024-03-30T02:30:00").Expect(http.StatusOK)
		postAt(n, "s", "skipped", "2", "2024-03-31T02:30:00").Expect(http.StatusOK)
		failed := failedRebuild(t, n, "s", `{"timezone": "Europe/Berlin"}`)
		assert.Regexp(t, `"skipped".*does not exist in Europe/Berlin`, failed.Rebuild.Error)
		assert.Equal(t, []string{"2024-03-30T02:00:00Z 1", "2024-03-31T02:00:00Z 2"}, bucketValues(n.Rollups("s", "granularity=hour")))
		n.RequireCleanAudit()
	})
}

// zoneFiles writes a release of zone rules in which Vancouver's clocks never change,
// and returns the variable that gives it to a node.
func zoneFiles(t *testing.T, version string, offsetHours int32) string {
	t.Helper()
	// RFC 8536: no transitions, one type of time, and four bytes of its name.
	tzif, err := binary.Append(append([]byte("TZif"), make([]byte, 16)...), binary.BigEndian, []int32{0, 0, 0, 0, 1, 4, offsetHours * 3600})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "America"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "America", "Vancouver"), append(tzif, "\x00\x00PCT\x00"...), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tzdata.zi"), []byte("# version "+version+"\nL America/Vancouver Canada/Pacific\n"), 0o600))
	return "ZONEINFO=" + dir
}

func startWith(s *harness.Stores, variable string) *harness.Node {
	n := s.NewNode()
	n.Env = append(n.Env, variable)
	n.Start()
	return n
}

func awaitMonths(t *testing.T, n *harness.Node, signCode string, want ...string) {
	t.Helper()
	testenv.Eventually(t, "the months", func() error {
		r, err := n.Client.Rollups(t.Context(), signCode, client.RollupQuery{Granularity: "month"})
		if got := bucketValues(r); err == nil && !assert.ObjectsAreEqual(want, got) {
			err = fmt.Errorf("they are %q", got)
		}
		return err
	})
}

func TestNewerZoneRulesRefoldWhatTheyMoveAndOlderOnesDoNot(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		older, newer := zoneFiles(t, "2098a", -8), zoneFiles(t, "2098b", -7)
		n := startWith(s, older)
		for signCode, zone := range map[string]string{"s": "America/Vancouver", "link": "Canada/Pacific"} {
			n.Define(signCode, `{"timezone": "`+zone+`"}`)
			postAt(n, signCode, "edge", "1", "2024-12-01T07:30:00Z").Expect(http.StatusOK)
			postAt(n, signCode, "mid", "2", "2024-12-15T12:00:00Z").Expect(http.StatusOK)
			postAt(n, signCode, "local", "4", "2024-11-30T23:30:00").Expect(http.StatusOK)
			awaitMonths(t, n, signCode, "2024-11-01T00:00:00-08:00 5", "2024-12-01T00:00:00-08:00 2")
		}
		n.AwaitDrained()

		for i, rules := range []string{newer, older} {
			n.Terminate()
			n = startWith(s, rules)
			for _, signCode := range []string{"s", "link"} {
				postAt(n, signCode, fmt.Sprint("more", i), "0", "2024-12-01T07:40:00Z").Expect(http.StatusOK)
				awaitMonths(t, n, signCode, "2024-11-01T00:00:00-07:00 4", "2024-12-01T00:00:00-07:00 3")
			}
			status := n.AwaitStatus("drained", func(s wire.Status) bool { return s.Drained })
			assert.Equal(t, "2098b", status.ZoneRules)
			assert.Len(t, s.Rows("s", "month"), 2)
			n.RequireCleanAudit()
		}
	})
}

func TestNodesShareTheNewestZoneRules(t *testing.T) {
	s := onReal(t)
	older := startWith(s, zoneFiles(t, "2098a", -8))
	older.Define("s", `{"timezone": "America/Vancouver"}`)
	older.Save(ev("s", "a", "1", "2024-12-01T07:30:00Z"), ev("utc", "a", "1", "2024-12-01T07:30:00Z"))
	newer := startWith(s, zoneFiles(t, "2098b", -7))
	for _, n := range []*harness.Node{newer, older} {
		awaitMonths(t, n, "s", "2024-12-01T00:00:00-07:00 1")
		n.AwaitStatus("the rules", func(s wire.Status) bool { return s.ZoneRules == "2098b" })
		assert.Equal(t, []string{"2024-12-01T00:00:00-07:00 1"}, bucketValues(n.Rollups("utc", "granularity=month&timezone=America/Vancouver")))
	}
}

func TestHostsOwnZoneNamesAreRefused(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "a", "1", "2024-10-01"))
		for _, zone := range []string{"posix/Europe/Berlin", "right/Europe/Berlin", "right/UTC", "posixrules", "localtime", "Local", "Factory"} {
			assert.Equal(t, "timezone", n.Request(http.MethodPut, harness.SeriesPath("t"), `{"timezone": "`+zone+`"}`).Problem(http.StatusBadRequest).Field, zone)
			assert.Equal(t, "timezone", n.Get(harness.SeriesPath("s")+"/rollups?timezone="+zone).Problem(http.StatusBadRequest).Field, zone)
		}
	})
}

func TestSeriesStoredWithAHostsZoneNameOpens(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"timezone": "Europe/Berlin"}`)
		n.Save(ev("s", "a", "1", "2024-10-31T23:30:00Z"))
		n.Terminate()
		s.Exec("UPDATE series SET definition = ?", []byte(`{"timezone":"posix/Europe/Berlin","logicType":"sum"}`))
		n.Start()
		n.Save(ev("s", "b", "2", "2024-10-31T23:40:00Z"))
		awaitMonths(t, n, "s", "2024-11-01T00:00:00+01:00 3")
		assert.Equal(t, "Europe/Berlin", n.Series("s").Timezone)
	})
}

func TestImportedTimeWithNoOffsetFollowsAChangeOfZone(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		file := filepath.Join(t.TempDir(), "readings.csv")
		require.NoError(t, os.WriteFile(file, []byte("id,time,value\na,2024-10-31 20:00,1\n"), 0o600))
		for signCode, flags := range map[string][]string{"follows": nil, "stays": {"--timezone", "UTC"}} {
			result := n.CLI(append([]string{"import", file, "--sign-code", signCode}, flags...)...)
			require.Zero(t, result.Code, result.Stderr)
			n.Rebuild(signCode, `{"timezone": "Asia/Shanghai"}`)
		}
		assert.Equal(t, []string{"2024-10-31T20:00:00+08:00 1"}, bucketValues(n.Rollups("follows", "granularity=hour")))
		assert.Equal(t, []string{"2024-11-01T04:00:00+08:00 1"}, bucketValues(n.Rollups("stays", "granularity=hour")))
	})
}
