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

// failedRebuild asks for a rebuild that must fail, and returns the series afterwards.
func failedRebuild(t *testing.T, n *harness.Node, signCode, patch string) wire.Series {
	t.Helper()
	n.Request(http.MethodPut, harness.SeriesPath(signCode)+"?rebuild=true", patch).Expect(http.StatusAccepted)
	series := n.AwaitSeries(signCode, "the rebuild", func(s wire.Series) bool { return s.Rebuild == nil || s.Rebuild.State == "failed" })
	require.NotNil(t, series.Rebuild, "the rebuild succeeded")
	return series
}

func TestFailedRebuildKeepsNoPartOfItsChange(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"unit": "Wh", "title": "Energy"}`)
		n.Save(ev("s", "a", "2000", "2024-10-01", "scale", 1000), ev("s", "b", "3000", "2024-10-02"))
		before := n.Series("s")
		const change = `{"unit": "kWh", "title": "", "dedupWindow": "1h", "rateLimit": 5, "slice": "1s", "transferFunction": "value / %s"}`
		after := failedRebuild(t, n, "s", fmt.Sprintf(change, "scale"))
		after.Rebuild = nil
		assert.Equal(t, before, after)

		n.Rebuild("s", fmt.Sprintf(change, "1000"))
		after = n.Series("s")
		assert.Equal(t, []string{"kWh", "", "1h", "5"}, []string{after.Unit, after.Title, after.DedupWindow, n.Total("s").Sum})
	})
}

func TestRevisionWithNoTimestampKeepsItsEventsTime(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(ev("s", "http", "1", "2024-10-01"), ev("s", "client", "1", "2024-10-02"), ev("s", "stream", "1", "2024-10-03"))
		n.PostWait(`[{"messageId": "http", "signCode": "s", "value": 2, "revision": 1},
			{"messageId": "together", "signCode": "s", "value": 1, "timestamp": "2024-10-04T12:00:00Z"},
			{"messageId": "together", "signCode": "s", "value": 9, "revision": 1},
			{"messageId": "together", "signCode": "s", "value": 5, "revision": 2, "timestamp": null}]`).Expect(http.StatusOK)
		sender := n.Client.NewSender(client.SenderConfig{})
		require.NoError(t, sender.Send(t.Context(), client.Event{MessageID: "client", SignCode: "s", Value: "3", Revision: 1}))
		require.NoError(t, sender.Close(t.Context()))
		if s.IsEmbedded() {
			n.Post(`{"specversion": "1.0", "source": "/", "id": "1", "type": "other", "time": "2024-10-03T12:00:00Z", "data": {"value": 1}}`, "Content-Type", "application/cloudevents+json")
			n.Post(`{"specversion": "1.0", "source": "/", "id": "1", "type": "other", "revision": 1, "data": {"value": 4}}`, "Content-Type", "application/cloudevents+json")
			n.Post(`{"messageId": "stream", "signCode": "s", "value": 4, "revision": 1}`)
			n.AwaitDrained()
			assert.Equal(t, []string{"2024-10-03T00:00:00Z 4"}, bucketValues(n.Rollups("other", "")))
		} else {
			s.XAdd("s", "messageId", "stream", "value", "4", "revision", "1")
		}
		awaitSum(t, n, "s", "14")
		assert.Equal(t, []string{"2024-10-01T00:00:00Z 2", "2024-10-02T00:00:00Z 3", "2024-10-03T00:00:00Z 4", "2024-10-04T00:00:00Z 5"}, bucketValues(n.Rollups("s", "")))
		n.RequireCleanAudit()
	})
}

func TestRejectedRevisionWithNoTimestampKeepsItsEventsTimeOnRetry(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"transferFunction": "value * price"}`)
		n.Save(ev("s", "a", "1", "2024-10-01", "price", 1))
		n.PostWait(`{"messageId": "a", "signCode": "s", "value": 2, "revision": 1}`).Expect(http.StatusUnprocessableEntity)
		n.Rebuild("s", `{"transferFunction": ""}`)
		n.Request(http.MethodPost, harness.SeriesPath("s")+"/rejects/retry", "").Expect(http.StatusOK)
		assert.Equal(t, []string{"2024-10-01T00:00:00Z 2"}, bucketValues(n.Rollups("s", "")))
	})
}

func TestRevisionOfAVoidedEventIsARejectThatSaysWhy(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Save(revised(ev("s", "a", "1", "2024-10-01"), 1))
		n.Void("s", "a")
		const body = `{"messageId": "a", "signCode": "s", "value": 2, "timestamp": "2024-10-01T12:00:00Z", "revision": %d}`
		n.PostWait(fmt.Sprintf(body, 1)).Expect(http.StatusOK)
		rejected := n.PostWait(fmt.Sprintf(body, 2)).Expect(http.StatusUnprocessableEntity).Ingested().Rejected
		require.Len(t, rejected, 1)
		assert.Equal(t, "revision", rejected[0].Field)
		assert.Contains(t, rejected[0].Error, "voided")
		assert.Len(t, n.Rejects("s"), 1)
		assert.Equal(t, "counted=0 duplicates=1 rejected=1 voided=1", counters(n.Series("s")))
	})
}

func TestReservedMemberInAnotherSpellingIsARejectAndNotADefault(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"logicType": "count"}`)
		spellings := map[string]string{
			"timeStamp": "timestamp", "Timestamp": "timestamp", "time_stamp": "timestamp", "VALUE": "value",
			"Revision": "revision", "logictype": "logicType", "TransferFunction": "transferFunction",
		}
		for given, reserved := range spellings {
			rejected := n.Post(`{"messageId": "a", "signCode": "s", "` + given + `": "1"}`).Expect(http.StatusUnprocessableEntity).Ingested().Rejected
			assert.Equal(t, reserved, rejected[0].Field)
			assert.Contains(t, rejected[0].Error, given)
			if !s.IsEmbedded() {
				s.XAdd("s", "messageId", "a", given, "1")
			}
		}
		// Beside the member itself, it is a field like any other.
		n.PostWait(`{"messageId": "a", "signCode": "s", "timestamp": "2024-10-01T00:00:00Z", "Timestamp": "x", "_value": 1}`).Expect(http.StatusOK)
		assert.Equal(t, []string{"2024-10-01T00:00:00Z 1"}, bucketValues(n.Rollups("s", "")))
		if !s.IsEmbedded() {
			assert.Len(t, n.Rejects("s"), len(spellings))
		}
	})
}

func TestNoCorrectionOrRebuildTakesAProductOutOfRange(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"logicType": "product"}`)
		n.Save(ev("s", "tiny", "1e-19", "2024-10-01", "g", "a"), ev("s", "x", "1e19", "2024-10-01", "g", "b"),
			ev("s", "y", "1e19", "2024-10-01", "g", "b"), ev("s", "other", "2", "2024-11-01"))

		_, err := n.Client.Void(t.Context(), "s", "test", "tiny", "other")
		require.ErrorContains(t, err, "35 digits")
		n.PostWait(`{"messageId": "tiny", "signCode": "s", "value": 1, "timestamp": "2024-12-01T00:00:00Z", "revision": 1}`).Expect(http.StatusUnprocessableEntity)
		assert.Contains(t, failedRebuild(t, n, "s", `{"groupBy": ["g"]}`).Rebuild.Error, "35 digits")
		assert.Equal(t, []string{"2024-10-01T00:00:00Z 10000000000000000000"}, bucketValues(n.Rollups("s", "granularity=month")))

		assert.Equal(t, 2, n.Void("s", "tiny", "x").Voided)
		var issued wire.Statement
		issueOctober(n, "s").Expect(http.StatusCreated).Into(&issued)
		assert.Equal(t, "10000000000000000000", harness.Text(issued.Total.Value))
	})
}
