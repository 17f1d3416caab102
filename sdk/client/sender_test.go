package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
)

// fakeServer answers in memory, so that tests run on synctest's clock.
type fakeServer struct {
	reply  func(try, events int) (status int, retryAfter, body string)
	mu     sync.Mutex
	bodies []string
	times  []time.Time
}

func (f *fakeServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bodies, f.times = append(f.bodies, string(body)), append(f.times, time.Now())
	status, retryAfter, reply := f.reply(len(f.bodies), bytes.Count(body, []byte("\n")))
	if status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {retryAfter}}, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func accept(_, events int) (int, string, string) {
	return http.StatusAccepted, "", fmt.Sprintf(`{"accepted":%d}`, events)
}

func (f *fakeServer) sender(t *testing.T, config client.SenderConfig, events int) *client.Sender {
	t.Helper()
	c, err := client.New("http://rollupd.invalid", client.WithHTTPClient(&http.Client{Transport: f}))
	require.NoError(t, err)
	s := c.NewSender(config)
	for i := range events {
		require.NoError(t, s.Send(t.Context(), client.Event{SignCode: "s", Value: strconv.Itoa(i)}))
	}
	return s
}

func unsentValues(t *testing.T, err error) (values []string) {
	t.Helper()
	unsent, ok := errors.AsType[*client.UnsentError](err)
	require.True(t, ok, "got %v", err)
	for _, f := range unsent.Failures {
		assert.NotEmpty(t, f.Event.MessageID)
		assert.False(t, f.Event.Timestamp.IsZero())
		values = append(values, f.Event.Value)
	}
	return values
}

func TestSenderRetriesTheSameBytesAndHonoursRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeServer{reply: func(try, events int) (int, string, string) {
			switch try {
			case 1:
				return 0, "", ""
			case 2:
				return http.StatusTooManyRequests, "30", ""
			case 3:
				return http.StatusBadGateway, "", "<html>"
			}
			return accept(try, events)
		}}
		require.NoError(t, f.sender(t, client.SenderConfig{}, 3).Close(t.Context()))
		require.Len(t, f.bodies, 4)
		assert.Equal(t, f.bodies[0], f.bodies[3])
		assert.Equal(t, 3, strings.Count(f.bodies[0], `"timestamp"`))
		assert.GreaterOrEqual(t, f.times[2].Sub(f.times[1]), 30*time.Second)
	})
}

func TestSenderSendsFullBatchesAtOnceAndTheRestAfterLinger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeServer{reply: accept}
		start := time.Now()
		s := f.sender(t, client.SenderConfig{BatchSize: 2, Linger: time.Second}, 5)
		time.Sleep(time.Minute)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, []time.Time{start, start, start.Add(time.Second)}, f.times)
		assert.ErrorIs(t, s.Send(t.Context(), client.Event{}), client.ErrClosed)
		assert.NoError(t, s.Close(t.Context()))
	})
}

func TestSenderReportsWhatWasNotAccepted(t *testing.T) {
	for name, test := range map[string]struct {
		status int
		body   string
		want   []string
		cause  string
	}{
		"one rejected":         {422, `{"accepted":2,"rejected":[{"index":1,"error":"value: no"}]}`, []string{"1"}, "value: no"},
		"wrong key":            {401, `{"detail":"unknown key"}`, []string{"0", "1", "2"}, "unknown key"},
		"down until the end":   {503, `{"detail":"journal full"}`, []string{"0", "1", "2"}, "journal full"},
		"another server's 200": {200, `{}`, []string{"0", "1", "2"}, "accepts 0"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fakeServer{reply: func(int, int) (int, string, string) { return test.status, "", test.body }}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				err := f.sender(t, client.SenderConfig{BatchSize: 3}, 3).Close(ctx)
				assert.Equal(t, test.want, unsentValues(t, err))
				assert.ErrorContains(t, err, test.cause)
			})
		})
	}
}

func TestSenderSplitsABatchThatIsTooLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accepted := 0
		f := &fakeServer{reply: func(try, events int) (int, string, string) {
			if events > 3 {
				return http.StatusRequestEntityTooLarge, "", ""
			}
			accepted += events
			return accept(try, events)
		}}
		s := f.sender(t, client.SenderConfig{}, 10)
		require.NoError(t, s.Flush(t.Context()))
		assert.Equal(t, 10, accepted)
		require.NoError(t, s.Close(t.Context()))
	})
}

func TestSenderBlocksWhenFullAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeServer{reply: func(int, int) (int, string, string) { return 0, "", "" }}
		s := f.sender(t, client.SenderConfig{BatchSize: 1, QueueSize: 2}, 3)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, s.Send(ctx, client.Event{}), context.DeadlineExceeded)
		assert.Equal(t, []string{"0", "1", "2"}, unsentValues(t, s.Close(ctx)))
	})
}

func TestSenderHandsFailuresToOnFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeServer{reply: func(int, int) (int, string, string) { return 503, "", "" }}
		failed := 0
		s := f.sender(t, client.SenderConfig{RetryFor: time.Minute, OnFailure: func(client.Failure) { failed++ }}, 2)
		require.NoError(t, s.Close(t.Context()))
		assert.Equal(t, 2, failed)
	})
}

func TestSenderThatWaitsForSQLSendsAgainUntilTheEventsAreSaved(t *testing.T) {
	const rejected = `"rejected":[{"index":1,"error":"no"}]`
	synctest.Test(t, func(t *testing.T) {
		f := &fakeServer{reply: func(try, events int) (int, string, string) {
			switch try {
			case 2:
				return http.StatusUnprocessableEntity, "", `{"accepted":1,` + rejected + `}`
			case 3:
				return http.StatusUnprocessableEntity, "", `{"accepted":1,"saved":true,` + rejected + `}`
			}
			return accept(try, events)
		}}
		assert.Equal(t, []string{"1"}, unsentValues(t, f.sender(t, client.SenderConfig{WaitSaved: true}, 2).Close(t.Context())))
		assert.Len(t, f.bodies, 3)

		err := f.sender(t, client.SenderConfig{WaitSaved: true, RetryFor: time.Minute}, 2).Close(t.Context())
		require.ErrorIs(t, err, client.ErrNotSaved)
		assert.Equal(t, []string{"0", "1"}, unsentValues(t, err))
	})
}
