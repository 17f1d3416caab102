package upgrade

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
)

// reply is the answer to a GET. An error keeps only its status, since its
// wording is free to change.
type reply struct {
	Path   string
	Status int
	Body   any
}

func get(t *testing.T, n *harness.Node, path string) reply {
	t.Helper()
	got := n.Get(path)
	r := reply{Path: path, Status: got.Status}
	switch {
	case got.Status != http.StatusOK:
	case strings.Contains(path, "format=csv"):
		r.Body = csvRows(t, got.Body)
	case strings.Contains(path, "format=ndjson"):
		decode(t, "["+strings.ReplaceAll(strings.TrimSpace(got.Body), "\n", ",")+"]", &r.Body)
	default:
		decode(t, got.Body, &r.Body)
	}
	return r
}

// decode keeps every digit of a number.
func decode(t *testing.T, text string, into any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(into))
}

// csvRows makes an object of each row, so that a new column is a new member.
func csvRows(t *testing.T, text string) any {
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	rows := []any{}
	for _, record := range records[1:] {
		row := map[string]any{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// record reads all that the scenario stored.
func (sc *scenario) record(t *testing.T, n *harness.Node) (replies []reply) {
	paths := []string{"/v1/series", "/v1/plugins", "/v1/keys", "/v1/alerts", "/v1/webhooks", sc.deliveriesPath(), fmt.Sprint("/v1/reconciliations/", sc.Report)}
	under := func(signCode string, rests ...string) {
		for _, rest := range rests {
			paths = append(paths, harness.SeriesPath(signCode)+rest)
		}
	}
	for _, s := range sc.series() {
		under(s.signCode, "", "/rejects", "/rollups?granularity=day", "/rollups?granularity=month", "/rollups?granularity=year")
		if len(s.GroupBy) > 0 {
			under(s.signCode, "/rollups?granularity=month&groupBy="+strings.Join(s.GroupBy, ","), "/rollups?granularity=quarter&filter=region:r1")
		}
		corrected := url.Values{}
		for _, e := range sc.Entries {
			if e.SignCode == s.signCode && (e.Void || e.Revision > 0) && !slices.Contains(corrected["messageId"], e.MessageID) {
				corrected.Add("messageId", e.MessageID)
			}
		}
		under(s.signCode, "/events?"+corrected.Encode())
	}
	for _, signCode := range billed {
		under(signCode, "/events?limit=1000", "/rollups?granularity=hour")
	}
	under("sum", "/events?format=csv", "/events?format=ndjson", "/rollups?format=csv", "/rollups?granularity=week&timezone=UTC",
		"/rollups?granularity=month&groupBy=region&top=1")
	for _, signCode := range append([]string{deleted}, billed...) {
		under(signCode, "/statements", "/statements/"+billedMonth, "/statements/"+billedMonth+"?format=csv")
	}
	for _, path := range paths {
		r := get(t, n, path)
		require.Equal(t, http.StatusOK, r.Status, path)
		replies = append(replies, r)
	}
	gone := get(t, n, harness.SeriesPath(deleted))
	require.Equal(t, http.StatusNotFound, gone.Status)
	return append(replies, gone)
}

func (sc *scenario) deliveriesPath() string { return "/v1/webhooks/" + sc.Webhook.ID + "/deliveries" }

func assertSameReply(t *testing.T, n *harness.Node, then reply) {
	t.Helper()
	now := get(t, n, then.Path)
	if assert.Equal(t, then.Status, now.Status, then.Path) {
		found := changes("", then.Body, now.Body)
		assert.Empty(t, found[:min(len(found), 5)], "%d changes in %s", len(found), then.Path)
	}
}

// changes lists what now lacks or has otherwise. New members are no change.
func changes(where string, then, now any) (found []string) {
	switch then := then.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			for name, value := range then {
				if _, kept := now[name]; kept {
					found = append(found, changes(where+"."+name, value, now[name])...)
				} else if name != "dedupWindow" || value != "24h" { // the release's default, which is gone
					found = append(found, where+"."+name+" is missing")
				}
			}
			return found
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(then) {
			for i := range then {
				found = append(found, changes(fmt.Sprintf("%s[%d]", where, i), then[i], now[i])...)
			}
			return found
		}
	default:
		if then == now {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.300s and is %.300s", where, fmt.Sprint(then), fmt.Sprint(now))}
}

func TestOnlyNewMembersAreNoChange(t *testing.T) {
	var then any
	decode(t, `{"a": [{"b": "1", "c": null}]}`, &then)
	for text, want := range map[string]int{
		`{"a": [{"b": "1", "c": null, "d": 1}], "e": 2}`: 0,
		`{"a": [{"b": "2", "c": null}]}`:                 1,
		`{"a": [{"b": 1, "c": {}}]}`:                     2,
		`{"a": [{"b": "1"}]}`:                            1,
		`{"a": [{"b": "1", "c": null}, {}]}`:             1,
		`{"a": null}`:                                    1,
	} {
		var now any
		decode(t, text, &now)
		assert.Len(t, changes("", then, now), want, text)
	}
}
