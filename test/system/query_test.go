package system_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

func TestRangesAreHalfOpenAndMayBeEmpty(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "a", "1", "2024-03-04T23:59:59.9995Z"), ev("s", "b", "2", "2024-03-05T00:00:00Z"))
		const fourth, fifth = "2024-03-04T00:00:00Z 1", "2024-03-05T00:00:00Z 2"
		for query, want := range map[string][]string{
			"from=2024-03-04&to=2024-03-05":     {fourth},
			"from=2024-03-05":                   {fifth},
			"to=2024-03-05T00:00:00.001Z":       {fourth, fifth},
			"from=2024-03-04T23:59:59.9999Z":    {fifth},
			"from=2024-03-04T23:59:59.9995Z":    {"2024-03-04T23:59:59Z 1", fifth},
			"from=2024-03&to=2024-04":           {fourth, fifth},
			"from=1709596800":                   {fifth},
			"from=2024-03-05T08:00:00+08:00":    {fifth},
			"from=2024-03-05T08:00:00%2B08:00":  {fifth},
			"from=2024-04-01&to=2024-05-01":     {},
			"from=1900-01-01&to=2024-03-04":     {},
			"from=2024-03-04&to=2024-03-04":     {},
			"granularity=month&from=2024-03-20": {},
			"granularity=month&from=2024-03-02": {"2024-03-02T00:00:00Z 3"},
		} {
			assert.Equal(t, want, bucketValues(n.Rollups("s", query)), query)
		}
		assert.Contains(t, n.Get("/v1/series/s/rollups?from=2024-04").Body, `"buckets":[]`)

		const empty = "value=0 count=0 sum=0 min=null max=null avg=null first=null last=null"
		filled := n.Rollups("s", "from=2024-04-01&to=2024-04-03&fill=true")
		require.Len(t, filled.Buckets, 2)
		assert.Equal(t, empty, harness.Describe(filled.Buckets[1].Stats))
		assert.Equal(t, empty, harness.Describe(filled.Total))
	})
}

func TestWrongQueryNamesItsParameter(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["region"]}`)
		n.Save(ev("s", "a", "1", "2024-03-04"))
		for query, field := range map[string]string{
			"from=2024-03-05&to=2024-03-04": "from|to",
			"from=last+week":                "from",
			"to=2024-13":                    "to",
			"granularity=fortnight":         "granularity",
			"timezone=Mars/Olympus":         "timezone",
			"anchor=2024-01-01T06:00Z":      "anchor",
			"groupBy=a:b":                   "groupBy",
			"filter=:Paris":                 "filter",
			"fill=perhaps":                  "fill",
			"format=xml":                    "format",
			"cursor=nonsense":               "cursor",
			"groupBy=region&top=-1":         "top",
		} {
			assert.Regexp(t, "^("+field+")$", n.Get("/v1/series/s/rollups?"+query).Problem(http.StatusBadRequest).Field, query)
		}
		assert.Contains(t, n.Get("/v1/series/nobody/rollups").Problem(http.StatusNotFound).Detail, "nobody")
	})
}

func TestLongRangeIsPagedAndExportedWhole(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "a", "1", "2018-01-01T00:00:00Z"), ev("s", "b", "2", "2023-12-31T23:00:00Z"))
		const query, hours = "granularity=hour&fill=true&from=2018-01&to=2024-01", (6*365 + 1) * 24

		first := n.Rollups("s", query)
		require.Len(t, first.Buckets, 50000)
		second := n.Rollups("s", query+"&cursor="+url.QueryEscape(first.Next))
		require.Len(t, second.Buckets, hours-50000)
		assert.Empty(t, second.Next)
		assert.Equal(t, first.Buckets[49999].End, second.Buckets[0].Start)
		assert.Equal(t, []string{"3", "3"}, []string{first.Total.Sum, second.Total.Sum}, "each page has the whole range's total")

		reply := n.Get("/v1/series/s/rollups?format=csv&" + query).Expect(http.StatusOK)
		assert.Contains(t, reply.Header.Get("Content-Type"), "text/csv")
		rows, err := csv.NewReader(strings.NewReader(reply.Body)).ReadAll()
		require.NoError(t, err)
		require.Len(t, rows, 1+hours)
		assert.Equal(t, "2023-12-31T23:00:00Z", rows[hours][slices.Index(rows[0], "start")])
		assert.Equal(t, "2", rows[hours][slices.Index(rows[0], "sum")])
		assert.Equal(t, hours, strings.Count(n.Get("/v1/series/s/rollups?format=ndjson&"+query).Body, "\n"))
	})
}

func TestTimezoneRegroupsTheStoredHours(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		var events []client.Event
		for i, e := range ones("s", "m", 200, "2024-10-25T00:00:00Z", 77*time.Minute) {
			e.Value = fmt.Sprint(i % 30)
			events = append(events, e)
		}
		n.Define("s", `{"logicType": "unique"}`)
		n.Save(events...)
		for _, zone := range []string{"Asia/Tokyo", "Europe/Berlin", "America/Los_Angeles"} {
			for _, granularity := range []string{"hour", "day", "week", "month"} {
				def := reference.Definition{Timezone: zone, LogicType: "unique"}
				want := def.Fold(events, granularity, nil)
				got := n.Rollups("s", "timezone="+zone+"&granularity="+granularity)
				assert.Equal(t, zone, got.Timezone)
				require.Len(t, got.Buckets, len(want))
				for _, b := range got.Buckets {
					assert.Equal(t, harness.Describe(want[reference.Key{Label: def.Label(granularity, b.Start)}].Stats), harness.Describe(b.Stats), "%s %v", zone, b.Start)
				}
			}
		}
	})
}

func TestMissingFieldIsTheNullGroup(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["region"]}`)
		const day = "2024-03-04T00:00:00Z "
		n.Save(ev("s", "a", "1", "2024-03-04", "region", "eu"), ev("s", "b", "2", "2024-03-04"), ev("s", "c", "4", "2024-03-04"))
		grouped := n.Rollups("s", "groupBy=region")
		assert.ElementsMatch(t, []string{day + `{"region":"eu"} 1`, day + `{"region":null} 6`}, bucketValues(grouped))
		assert.Equal(t, "7", grouped.Total.Sum)

		for i, region := range []any{nil, "", "null", 42, "42", "EU", "eu "} {
			n.Send(ev("s", fmt.Sprint(i), fmt.Sprint(10*(i+1)), "2024-03-04", "region", region))
		}
		n.AwaitDrained()
		assert.ElementsMatch(t, []string{
			day + `{"region":"eu"} 1`, day + `{"region":null} 16`, day + `{"region":""} 20`, day + `{"region":"null"} 30`,
			day + `{"region":"42"} 90`, day + `{"region":"EU"} 60`, day + `{"region":"eu "} 70`,
		}, bucketValues(n.Rollups("s", "groupBy=region")))
		assert.Len(t, s.GroupRows("s", "day"), 7)
		for filter, sum := range map[string]string{"region": "16", "region:": "20", "region:null": "30", "region:42": "90", "region:eu": "1"} {
			assert.Equal(t, sum, n.Rollups("s", "filter="+filter).Total.Sum, filter)
		}
	})
}

func TestGroupByFilterAndTop(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["region", "user.plan"]}`)
		for i, row := range [][3]string{{"eu", "free", "1"}, {"eu", "pro", "2"}, {"us", "free", "4"}, {"us", "pro", "8"}, {"a:b", "pro", "16"}} {
			n.Send(ev("s", fmt.Sprint(i), row[2], "2024-03-04", "region", row[0], "user", map[string]any{"plan": row[1]}))
		}
		const day = "2024-03-04T00:00:00Z "
		check := func() {
			for query, want := range map[string][]string{
				"groupBy=user.plan":                                        {day + `{"user.plan":"free"} 5`, day + `{"user.plan":"pro"} 26`},
				"groupBy=user.plan&filter=region:eu":                       {day + `{"user.plan":"free"} 1`, day + `{"user.plan":"pro"} 2`},
				"groupBy=user.plan,region&filter=region:a:b":               {day + `{"region":"a:b","user.plan":"pro"} 16`},
				"filter=region:eu&filter=region:us":                        {day + "15"},
				"filter=region:us&filter=user.plan:pro":                    {day + "8"},
				"filter=region:mars":                                       {},
				"groupBy=region&top=1":                                     {day + `{"region":"a:b"} 16`, day + "other 15"},
				"groupBy=region&top=1&filter=user.plan:free":               {day + `{"region":"us"} 4`, day + "other 1"},
				"groupBy=region&top=5&filter=user.plan:free":               {day + `{"region":"us"} 4`, day + `{"region":"eu"} 1`},
				"filter=region:eu&fill=true&from=2024-03-03&to=2024-03-05": {"2024-03-03T00:00:00Z 0", day + "3"},
			} {
				assert.ElementsMatch(t, want, bucketValues(n.Rollups("s", query)), query)
			}
			assert.Equal(t, "3", n.Rollups("s", "groupBy=user.plan&filter=region:eu").Total.Sum)
			assert.Equal(t, "31", n.Rollups("s", "groupBy=region&top=1").Total.Sum)
		}
		n.AwaitCounted()
		check()
		n.AwaitDrained()
		check()
	})
}

func TestGroupCapNeverDropsAnEventInSilence(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start("--max-groups", "10")
		n.Define("s", `{"groupBy": ["customer"]}`)
		for i := range 30 {
			n.Send(ev("s", fmt.Sprint(i), "1", "2024-03-04", "customer", i))
		}
		n.AwaitDrained()
		grouped := n.Rollups("s", "groupBy=customer")
		assert.LessOrEqual(t, len(grouped.Buckets), 11)
		var inGroups int64
		for _, b := range grouped.Buckets {
			inGroups += b.Count
		}
		assert.Equal(t, n.Total("s").Count, inGroups)
		assert.EqualValues(t, 30, inGroups+int64(len(n.Rejects("s"))), "each event is counted, or listed as a reject")
		n.RequireCleanAudit()
	})
}

func TestSeriesListIsSearchedAndPaged(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("power", `{"title": "Grid Orders"}`)
		n.Save(ev("orders.us", "a", "1", "2024-03-04"), ev("orders.eu", "a", "1", "2024-03-04"), ev("visits_1", "a", "1", "2024-03-04"))
		list := func(search string) (signCodes []string) {
			for q := (client.SeriesQuery{Search: search, Limit: 2}); ; {
				page, err := n.Client.ListSeries(t.Context(), q)
				require.NoError(t, err)
				for _, series := range page.Series {
					signCodes = append(signCodes, series.SignCode)
				}
				q.Cursor = page.Next
				if q.Cursor == "" {
					assert.Len(t, signCodes, page.Total)
					return signCodes
				}
			}
		}
		assert.Equal(t, []string{"orders.eu", "orders.us", "power", "visits_1"}, list(""))
		assert.Equal(t, []string{"orders.eu", "orders.us", "power"}, list("ORDERS"))
		assert.Equal(t, []string{"visits_1"}, list("_"))
	})
}
