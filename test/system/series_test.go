package system_test

import (
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

func TestDefinitionKeepsWhatAPatchLeavesOut(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"title": "Energy", "unit": "kWh", "timezone": "Europe/Berlin", "logicType": "max", "groupBy": ["site"], "slice": "100ms"}`)
		want := wire.Series{SignCode: "s", Title: "Power", Unit: "kWh", Timezone: "Europe/Berlin", LogicType: "max", GroupBy: []string{"site"}, Slice: "100ms", DedupWindow: "48h"}
		assert.Equal(t, want, n.Define("s", `{"title": "Power", "dedupWindow": "48h"}`))
		n.Crash()
		assert.Equal(t, want, n.Series("s"))
	})
}

func TestWrongDefinitionIsRefusedWithItsField(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		for patch, field := range map[string]string{
			`{"timezone": "Mars/Olympus"}`:                        "timezone",
			`{"logicType": "median"}`:                             "logicType",
			`{"logicType": "plugin:absent"}`:                      "logicType",
			`{"transferFunction": "value * (2"}`:                  "transferFunction",
			`{"transferFunction": "convert(value, 'kWh', 'kg')"}`: "transferFunction",
			`{"groupBy": ["a", "a"]}`:                             "groupBy",
			`{"timeShift": "ten minutes"}`:                        "timeShift",
			`{"dedupWindow": "-1h"}`:                              "dedupWindow",
			`{"rateLimit": -1}`:                                   "rateLimit",
		} {
			assert.Equal(t, field, n.Request(http.MethodPut, "/v1/series/s", patch).Problem(http.StatusBadRequest).Field, patch)
		}
		assert.Contains(t, n.Request(http.MethodPut, "/v1/series/s", `{"timezon": "UTC"}`).Problem(http.StatusBadRequest).Detail, "timezon")
		n.Request(http.MethodPut, "/v1/plugins/p", "not wasm").Problem(http.StatusBadRequest)
		n.Get("/v1/series/s").Problem(http.StatusNotFound)
	})
}

func TestChangeThatAltersTotalsTakesARebuild(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		var events []client.Event
		for i, e := range ones("s", "m", 120, "2024-03-29T00:00:00Z", 47*time.Minute) {
			e.Value, e.Fields = fmt.Sprint(i%17), map[string]any{"region": fmt.Sprint("r", i%3)}
			events = append(events, e)
		}
		ledger := reference.NewLedger(events...)
		n.Save(events...)
		for _, patch := range []string{`{"timezone": "Asia/Tokyo"}`, `{"logicType": "unique"}`, `{"transferFunction": "value * 2"}`, `{"groupBy": ["region"]}`, `{"timeShift": "-10m"}`} {
			assert.Contains(t, n.Request(http.MethodPut, "/v1/series/s", patch).Problem(http.StatusConflict).Detail, "rebuild", patch)
		}
		n.Define("s", `{"title": "Renamed", "timezone": "UTC", "logicType": "sum"}`)
		n.Verify("s", plainSum, ledger)

		// Voids and revisions must outlive each rebuild, as must the memory of ids.
		n.Void("s", "m3")
		ledger.Void("m3")
		moved := revised(ev("s", "m4", "99", "2024-05-01"), 1)
		n.Save(moved)
		ledger.Add(moved)
		for _, def := range []reference.Definition{
			{Timezone: "Europe/Berlin", GroupBy: []string{"region"}, TimeShift: "-10m", TransferFunction: "value * 2",
				Transform: func(v *big.Rat, _ map[string]any) *big.Rat { return v.Add(v, v) }},
			{Timezone: "Asia/Kathmandu", GroupBy: []string{"region"}, LogicType: "unique"},
		} {
			n.Rebuild("s", def.JSON())
			n.Save(events...)
			n.Verify("s", def, ledger)
		}
		n.Rebuild("s", `{"timezone": "", "logicType": "", "groupBy": []}`)
		n.AwaitDrained()
		n.Verify("s", plainSum, ledger)
		assert.Empty(t, s.GroupRows("s", "hour"))
		n.RequireCleanAudit()
	})
}

func TestRebuildGoesOnBesideIngestAndThroughACrash(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		events := ones("s", "m", 30000, "2024-03-01T00:00:00Z", time.Minute)
		n.Save(events[:20000]...)
		def := reference.Definition{Timezone: "America/New_York"}
		n.Request(http.MethodPut, "/v1/series/s?rebuild=true", def.JSON()).Expect(http.StatusAccepted)
		n.Crash()
		for batch := range slices.Chunk(events[19000:], 250) {
			n.Send(batch...)
		}
		n.AwaitRebuilt("s")
		n.AwaitDrained()
		n.Verify("s", def, reference.NewLedger(events...))
		n.RequireCleanAudit()
	})
}

func TestDeletedSeriesIsGoneEverywhereAndCanStartAgain(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"groupBy": ["region"], "logicType": "max"}`)
		n.Save(ev("s", "a", "1", "2024-03-04", "region", "eu"), ev("kept", "a", "7", "2024-03-04"))
		n.Send(ev("s", "unsaved", "2", "2024-03-05"))
		require.NoError(t, n.Client.DeleteSeries(t.Context(), "s"))
		check := func() {
			n.AwaitDrained()
			n.Get("/v1/series/s").Problem(http.StatusNotFound)
			n.Get("/v1/series/s/rollups").Problem(http.StatusNotFound)
			assert.Empty(t, s.Rows("s", "hour"))
			assert.Empty(t, s.GroupRows("s", "hour"))
			if !s.IsEmbedded() {
				assert.Empty(t, s.Hash("s", "hour"))
			}
		}
		check()
		n.Crash()
		check()
		n.Request(http.MethodDelete, "/v1/series/s", "").Problem(http.StatusNotFound)

		again := []client.Event{ev("s", "a", "5", "2024-03-04"), ev("s", "b", "6", "2024-03-04")}
		n.Save(again...)
		n.Verify("s", plainSum, reference.NewLedger(again...))
		assert.Equal(t, "7", n.Total("kept").Sum)
		n.RequireCleanAudit()
	})
}

func TestEventCarriesItsOwnOperationAndTransform(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("energy", `{"transferFunction": "convert(value, \"Wh\", \"kWh\")"}`)
		post := func(signCode, id, members string) harness.Reply {
			return n.PostWait(fmt.Sprintf(`{"signCode": %q, "messageId": %q, %s}`, signCode, id, members))
		}
		for i, c := range [][3]string{
			{"stock", `"value": 10, "logicType": "add"`, "10"},
			{"stock", `"value": 3, "logicType": "subtract"`, "7"},
			{"stock", `"value": 2, "unit": "KB", "transferFunction": "unit == 'KB' ? value * 1000 : value"`, "2007"},
			{"rate", `"value": 6, "logicType": "multiply"`, "6"},
			{"rate", `"value": 4, "logicType": "divide"`, "1.5"},
			{"rate", `"value": 3`, "4.5"},
			{"peak", `"value": 5, "logicType": "max"`, "5"},
			{"peak", `"value": 4`, "5"},
			{"hits", `"logicType": "count"`, "1"},
			{"users", `"value": "ann", "logicType": "unique"`, "1"},
			{"users", `"value": "Ann"`, "2"},
			{"energy", `"value": 1500`, "1.5"},
		} {
			post(c[0], fmt.Sprint(i), c[1]).Expect(http.StatusOK)
			assert.Equal(t, c[2], harness.Text(n.Total(c[0]).Value), c[1])
		}
		assert.Equal(t, []string{"sum", "product", "max"}, []string{n.Series("stock").LogicType, n.Series("rate").LogicType, n.Series("peak").LogicType})

		post("stock", "x", `"value": 2, "logicType": "multiply"`).Expect(http.StatusUnprocessableEntity)
		post("rate", "x", `"value": 0, "logicType": "divide"`).Expect(http.StatusUnprocessableEntity)
		post("energy", "x", `"value": 2, "transferFunction": "value"`).Expect(http.StatusUnprocessableEntity)
		post("rate", "y", `"value": 1e19`).Expect(http.StatusOK)
		post("rate", "z", `"value": 1e19`).Expect(http.StatusUnprocessableEntity)
		n.AwaitDrained()
		assert.Equal(t, "45000000000000000000", harness.Text(n.Total("rate").Value), "a bucket never passes 35 digits")
		n.RequireCleanAudit()
	})
}

func TestCumulativeMeterInAnyOrderOfArrival(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		readings := [][2]string{{"10000", "10:00"}, {"10300", "10:30"}, {"11500", "14:00"}, {"40", "15:00"}}
		orders := [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {0, 3, 2, 1}, {2, 0, 3, 1}}
		for _, order := range orders {
			n.Define(fmt.Sprint(order), `{"logicType": "increase"}`)
		}
		n.Define("dip", `{"logicType": "increase"}`)
		for turn, dip := range []string{"215.6", "215.7", "215.6", "215.8"} {
			for _, order := range orders {
				r := readings[order[turn]]
				n.Send(ev(fmt.Sprint(order), r[1], r[0], "2024-03-04T"+r[1]+":00Z"))
			}
			n.Save(ev("dip", fmt.Sprint(turn), dip, fmt.Sprintf("2024-03-04T1%d:00:00Z", turn)))
		}
		for _, order := range orders {
			assert.Equal(t, []string{"2024-03-04T10:00:00Z 300", "2024-03-04T14:00:00Z 1200", "2024-03-04T15:00:00Z 40"},
				bucketValues(n.Rollups(fmt.Sprint(order), "granularity=hour")), order)
			assert.Equal(t, "1540", s.Rows(fmt.Sprint(order), "day")[0].Value, order)
		}
		assert.Equal(t, "0.2", harness.Text(n.Total("dip").Value))
		n.RequireCleanAudit()
	})
}

func TestUniquesDoNotAdd(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"logicType": "unique"}`)
		n.Save(ev("s", "a", "1", "2024-03-04"), ev("s", "b", "2", "2024-03-04"))
		n.Crash()
		n.Save(ev("s", "c", "2", "2024-03-05"), ev("s", "d", "3", "2024-03-05"))
		days := n.Rollups("s", "")
		assert.Equal(t, []string{"2024-03-04T00:00:00Z 2", "2024-03-05T00:00:00Z 2"}, bucketValues(days))
		assert.Equal(t, "3", harness.Text(days.Total.Value))
		assert.Equal(t, []string{"2024-03-01T00:00:00Z 3"}, bucketValues(n.Rollups("s", "granularity=month")))
		assert.Equal(t, "2", harness.Text(n.Rollups("s", "from=2024-03-05").Total.Value))
	})
}
