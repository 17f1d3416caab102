package system_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
)

func TestWaitSavedAnswersOnceSQLHoldsTheEvents(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		inSQL := func(signCode string) string { return s.Rows(signCode, "month")[0].Sum }
		for i := 1; i <= 3; i++ {
			body := fmt.Sprintf(`[{"signCode": "a", "messageId": "%d", "value": 1}, {"signCode": "b", "messageId": "%[1]d", "value": 2}]`, i)
			assert.JSONEq(t, `{"accepted": 2}`, n.Request("POST", "/v1/events?wait=saved", body).Expect(http.StatusOK).Body)
			assert.Equal(t, []string{fmt.Sprint(i), fmt.Sprint(2 * i)}, []string{inSQL("a"), inSQL("b")})
		}
		reply := n.Request("POST", "/v1/events?wait=saved", `[{"signCode": "a", "messageId": "4", "value": 1}, {"signCode": "a"}]`).Expect(422).Ingested()
		assert.Equal(t, []any{1, true, "4"}, []any{reply.Accepted, reply.Saved, inSQL("a")})
		assert.Contains(t, n.Request("POST", "/v1/events?wait=save", `[]`).Problem(400).Detail, "saved")
		n.Request("OPTIONS", "/v1/events?wait=saved", "").Expect(http.StatusOK)
		n.Request("POST", "/v1/events?wait", `{"signCode": "a", "messageId": "4", "value": 1}`).Expect(http.StatusOK)

		sender := n.Client.NewSender(client.SenderConfig{WaitSaved: true})
		for _, e := range ones("sent", "m", 2500, "2024-03-04", time.Second) {
			require.NoError(t, sender.Send(t.Context(), e))
		}
		require.NoError(t, sender.Close(t.Context()))
		assert.Equal(t, "2500", inSQL("sent"))

		file := filepath.Join(t.TempDir(), "rows.csv")
		require.NoError(t, os.WriteFile(file, []byte("messageId,timestamp,value\na,2024-03-04T12:00:00Z,5\n"), 0o600))
		result := n.CLI("import", file, "--sign-code", "imported", "--wait", "saved")
		require.Zero(t, result.Code, result.Stderr)
		assert.Equal(t, "5", inSQL("imported"))
	})
}

func TestSavedEventsOutliveTheNodesDiskAndRedis(t *testing.T) {
	s := onBreakable(t)
	n, f := s.Start(), &feed{signCode: "s"}
	n.Save(f.next()...)
	s.MySQLServer.SetReadOnly(true)
	batch, answered := f.next(), make(chan error, 1)
	go func() {
		_, err := n.Client.Ingest(t.Context(), batch, client.IngestOptions{WaitSaved: true})
		answered <- err
	}()
	awaitSum(t, n, "s", fmt.Sprint(2*feedBatch))
	require.Empty(t, answered, "counted is not saved")
	s.MySQLServer.SetReadOnly(false)
	require.NoError(t, <-answered)

	n.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(n.DataDir, "journal")))
	loseRedis(n)
	n.AwaitDrained()
	n.VerifyQueries("s", plainSum, &f.ledger)
}
