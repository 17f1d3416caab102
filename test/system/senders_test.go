package system_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
)

func TestCloudEventsFromTheOfficialSDKInEveryMode(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("prompt", `{"transferFunction":"usage.tokens","groupBy":["subject"]}`)
		usage := func(source, id string, tokens int) cloudevents.Event {
			e := cloudevents.NewEvent()
			e.SetSource(source)
			e.SetID(id)
			e.SetType("prompt")
			e.SetSubject("customer-1")
			e.SetTime(instant("2024-03-04"))
			require.NoError(t, e.SetData(cloudevents.ApplicationJSON, map[string]any{"usage": map[string]int{"tokens": tokens}}))
			return e
		}
		target := n.URL + "/v1/events?wait=true"
		// The SDK would otherwise change http.DefaultClient.
		sender, err := cloudevents.NewClientHTTP(cloudevents.WithTarget(target), cehttp.WithClient(http.Client{}))
		require.NoError(t, err)
		send := func(ctx context.Context, e cloudevents.Event) {
			result := sender.Send(ctx, e)
			require.True(t, cloudevents.IsACK(result), "%v", result)
		}
		send(cloudevents.WithEncodingStructured(t.Context()), usage("/eu", "1", 1))
		send(cloudevents.WithEncodingBinary(t.Context()), usage("/us", "1", 2))
		send(cloudevents.WithEncodingBinary(t.Context()), usage("/eu", "1", 100))

		request, err := cehttp.NewHTTPRequestFromEvents(t.Context(), target, []cloudevents.Event{usage("/us", "1", 100), usage("/us", "2", 4)})
		require.NoError(t, err)
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		require.Equal(t, http.StatusOK, reply.StatusCode)

		assert.Equal(t, []string{"2024-03-04T00:00:00Z 7"}, bucketValues(n.Rollups("prompt", "filter=subject:customer-1")))
		assert.Equal(t, "counted=3 duplicates=2 rejected=0 voided=0", counters(n.Series("prompt")))
	})
}

func TestSenderCountsEachEventOnceAcrossACrashAndARateLimit(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		n.Define("s", `{"rateLimit":2000}`)
		sender := n.Client.NewSender(client.SenderConfig{BatchSize: 500})
		for i := range 5000 {
			require.NoError(t, sender.Send(t.Context(), client.Event{SignCode: "s", Value: fmt.Sprint(i + 1)}))
			if i == 2500 {
				n.Crash()
			}
		}
		require.NoError(t, sender.Send(t.Context(), client.Event{MessageID: "bad", SignCode: "{s}", Value: "1"}))

		unsent, ok := errors.AsType[*client.UnsentError](sender.Close(t.Context()))
		require.True(t, ok)
		require.Len(t, unsent.Failures, 1)
		assert.Equal(t, "bad", unsent.Failures[0].Event.MessageID)
		n.AwaitDrained()
		assert.Equal(t, "12502500", n.Total("s").Sum)
	})
}
