package system_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

func TestTransformCountsMixedUnitsAndKeepsFailuresForARetry(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("energy", `{"transferFunction": "convert(value, unit, 'kWh')"}`)
		reply := n.PostWait(`[
			{"messageId": "a", "signCode": "energy", "value": 100, "unit": "Wh"},
			{"messageId": "b", "signCode": "energy", "value": 4},
			{"messageId": "c", "signCode": "energy", "value": "0.72", "unit": "MJ"}]`).Expect(http.StatusUnprocessableEntity).Ingested()
		require.Len(t, reply.Rejected, 1)
		assert.Equal(t, 1, reply.Rejected[0].Index)
		assert.Contains(t, reply.Rejected[0].Error, "at character 16: unit is missing")
		assert.Equal(t, "0.3", n.Total("energy").Sum)

		n.AwaitDrained()
		n.Rebuild("energy", `{"transferFunction": "convert(value, unit ?? 'kWh', 'Wh')"}`)
		assert.Equal(t, "300", n.Total("energy").Sum)
		n.Request(http.MethodPost, "/v1/series/energy/rejects/retry", "").Expect(http.StatusOK)
		n.AwaitDrained()
		assert.Equal(t, "4300", n.Total("energy").Sum)
		assert.Empty(t, n.Rejects("energy"))
		n.RequireCleanAudit()
	})
}

func TestTransformReadsStreamFieldsAsNumbers(t *testing.T) {
	s := onReal(t)
	n := s.Start()
	n.Define("tokens", `{"transferFunction": "cached ? 0 : input + 3 * output"}`)
	s.XAdd("tokens", "messageId", "a", "cached", "true", "input", "100", "output", "100")
	s.XAdd("tokens", "messageId", "b", "cached", "false", "input", "10", "output", "0.5")
	awaitSum(t, n, "tokens", "11.5")
}

func TestUploadedPluginAggregatesEveryBucketAndGroup(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Request(http.MethodPut, "/v1/plugins/weighted", string(harness.Plugin(t, "examples/plugin"))).Expect(http.StatusOK)
		n.Define("price", `{"logicType": "plugin:weighted", "groupBy": ["shop"], "transferFunction": "value / 100"}`)
		n.Save(
			ev("price", "a", "1000", "2024-03-04", "weight", 1, "shop", "x"),
			ev("price", "b", "2000", "2024-03-04", "weight", 3, "shop", "y"),
			ev("price", "c", "500", "2024-03-05", "weight", 4, "shop", "x"))
		values := func(query string) (values []string) {
			for _, bucket := range n.Rollups("price", query).Buckets {
				values = append(values, harness.Text(bucket.Value))
			}
			return values
		}
		assert.Equal(t, []string{"17.5", "5"}, values("granularity=day"))
		assert.Equal(t, []string{"11.25"}, values("granularity=month"))
		assert.Equal(t, []string{"6", "20"}, values("granularity=month&groupBy=shop"))

		n.Request(http.MethodDelete, "/v1/plugins/weighted", "").Expect(http.StatusNoContent)
		n.Crash()
		n.Void("price", "b")
		assert.Equal(t, []string{"6"}, values("granularity=month"), "the series keeps its module")
		n.RequireCleanAudit()
	})
}

func TestUnrulyPluginSpoilsOnlyItsOwnEvents(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Request(http.MethodPut, "/v1/plugins/unruly", string(harness.Plugin(t, "internal/service/plugin/testdata/unruly"))).Expect(http.StatusOK)
		n.Define("unruly", `{"logicType": "plugin:unruly", "groupBy": ["shop"]}`)
		n.Send(
			ev("unruly", "a", "1", "2024-03-04"), ev("unruly", "panic", "100", "2024-03-04", "do", "panic"),
			ev("unruly", "exit", "100", "2024-03-04", "do", "exit"), ev("unruly", "b", "2", "2024-03-04"))
		n.AwaitDrained()
		assert.Equal(t, "3", harness.Text(n.Total("unruly").Value))
		reasons := map[string]string{}
		for _, reject := range n.Rejects("unruly") {
			reasons[reject.MessageID] = reject.Error
		}
		assert.Len(t, reasons, 2)
		assert.Contains(t, reasons["panic"], "told to panic")
		assert.Contains(t, reasons["exit"], "crashed")

		// A second each would be five minutes, if the batch were not given up.
		var spinning []client.Event
		for i := range 300 {
			spinning = append(spinning, ev("unruly", fmt.Sprint("spin", i), "100", "2024-03-04", "do", "spin", "shop", i))
		}
		n.Send(spinning...)
		for i := range 5 {
			n.PostWait(fmt.Sprintf(`{"messageId": %d, "signCode": "plain", "value": 1}`, i)).Expect(http.StatusOK)
		}
		assert.EqualValues(t, 2, n.Series("unruly").Rejected, "the other series was counted while the plug-in spun")
		n.AwaitSeries("unruly", "the spinning events to be rejected", func(s wire.Series) bool { return s.Rejected == 302 })
		assert.Equal(t, "3", harness.Text(n.Total("unruly").Value))
	})
}
