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

func TestCloudEventHeadersAreUnquotedAndThenDecoded(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		ids := map[string]string{
			`"5"`: `5`, `"a \"b\" \\ \c"`: `a "b" \ c`, `"caf%c3%A9"`: `café`, `%226%22`: `"6"`, `"%2541"`: `%41`,
			`100%`: `100%`, `"open`: `"open`, `"a" "b"`: `"a" "b"`, `a\b`: `a\b`,
		}
		for header, id := range ids {
			n.PostWait(`{"value": 1}`, "Ce-Specversion", `"1.0"`, "Ce-Source", `"/shop"`, "Ce-Type", `"s"`, "Ce-Id", header,
				"Ce-Time", `"2024-03-04T00:00:00Z"`).Expect(http.StatusOK)
			n.PostWait(fmt.Sprintf(`{"specversion": "1.0", "source": "/shop", "type": "s", "id": %q, "data": 1}`, id)).Expect(http.StatusOK)
		}
		assert.Equal(t, []string{fmt.Sprint("2024-03-04T00:00:00Z ", len(ids))}, bucketValues(n.Rollups("s", "")), "both modes give one id")
		for _, id := range []string{`""`, `"%C0%A0"`} {
			n.Post(`1`, "Ce-Specversion", "1.0", "Ce-Source", "/shop", "Ce-Type", "s", "Ce-Id", id).Expect(http.StatusUnprocessableEntity)
		}
	})
}

func TestWebhookHandshakeConsentsToSendersAndNotToBrowsers(t *testing.T) {
	t.Parallel()
	n := harness.Embedded(t).Start("--admin-key", accessAdminKey)
	ask := func(headers ...string) http.Header {
		return n.Request(http.MethodOptions, "/v1/events?wait=true", "", append(headers, noKey...)...).Expect(http.StatusOK).Header
	}
	consent := ask("WebHook-Request-Origin", "emitter.example", "WebHook-Request-Rate", "120")
	assert.Equal(t, "emitter.example", consent.Get("WebHook-Allowed-Origin"))
	assert.Equal(t, "*", consent.Get("WebHook-Allowed-Rate"))
	assert.Contains(t, consent.Get("Allow"), "POST")
	n.Post(eventsOf("a", "s"), append([]string{"WebHook-Request-Origin", "emitter.example"}, noKey...)...).Problem(http.StatusUnauthorized)

	for name := range ask("Origin", "http://other.invalid", "Access-Control-Request-Method", "POST") {
		assert.NotRegexp(t, "(?i)^(access-control|webhook)-", name)
	}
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
