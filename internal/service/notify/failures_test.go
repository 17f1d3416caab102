package notify

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fixture) troubles() string { return fmt.Sprint(f.Troubles.Current()) }

func TestRetryAfterHoldsAllOfAWebhooksDeliveries(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		r, other := newReceiver(t), newReceiver(t)
		r.status.Store(http.StatusTooManyRequests)
		r.retryAfter.Store(new("120"))
		hook := f.hook(r.URL)
		f.hook(other.URL)
		f.enqueue(AlertFired, 1)
		f.enqueue(AlertFired, 2)
		f.after(0)
		f.enqueue(AlertFired, 3)
		r.status.Store(http.StatusOK)
		f.after(2*time.Minute - time.Millisecond)
		assert.Len(t, r.got, 1)
		assert.Len(t, other.got, 3)
		assert.Equal(t, noon.Add(2*time.Minute), *f.deliveries(hook)[2].NextAttemptAt)

		f.after(time.Millisecond)
		for i, attempts := range []int{2, 1, 1} {
			d := f.deliveries(hook)[i]
			assert.Equal(t, []any{delivered, attempts}, []any{d.State, d.Attempts})
		}
	})
}

func TestRetryAfterIsSecondsOrADateAndBounded(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"90": 90 * time.Second, noon.Add(time.Hour).Format(http.TimeFormat): time.Hour,
		"100000": longestHold, "99999999999999999999999": longestHold, "Fri, 31 Dec 9999 23:59:59 GMT": longestHold,
		"": 0, "0": 0, "-5": 0, "soon": 0, noon.Add(-time.Hour).Format(http.TimeFormat): 0,
	} {
		until := heldUntil(refusal(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {header}}}, noon))
		assert.Equal(t, want.Milliseconds(), max(until-noon.UnixMilli(), 0), header)
	}
}

func TestGoneReceiverGetsNothingUntilARetry(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		r := newReceiver(t)
		r.status.Store(http.StatusGone)
		hook := f.hook(r.URL)
		f.enqueue(AlertFired, 1)
		f.enqueue(AlertFired, 2)
		f.after(0)
		f.enqueue(AlertFired, 3)
		f.after(time.Second)
		assert.Contains(t, f.troubles(), "410 Gone")
		f.after(72 * time.Hour)
		assert.Len(t, r.got, 1)
		for _, d := range f.deliveries(hook) {
			assert.Equal(t, []string{failed, goneText}, []string{d.State, d.LastError})
		}

		r.status.Store(http.StatusOK)
		_, err := f.Retry(t.Context(), hook.ID, f.deliveries(hook)[1].ID)
		require.NoError(t, err)
		f.enqueue(AlertFired, 4)
		f.after(0)
		assert.Len(t, r.got, 3)
		f.after(0)
		assert.Empty(t, f.Troubles.Current())
	})
}

func TestWebhookThatKeepsFailingIsNamedUntilItWorksOrGoes(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		mended, deleted := newReceiver(t), newReceiver(t)
		mended.status.Store(http.StatusInternalServerError)
		deleted.status.Store(http.StatusNotFound)
		first, second := f.hook(mended.URL+"/hunter2"), f.hook(deleted.URL)
		f.enqueue(AlertFired, 1)
		f.after(0)
		f.after(failingAfter - time.Millisecond)
		assert.Empty(t, f.Troubles.Current())
		f.after(time.Millisecond)
		assert.Contains(t, f.troubles(), first.ID+" has failed since 2024-10-11T12:00:00Z (the receiver answered 500)")
		assert.NotContains(t, f.troubles(), "hunter2")

		mended.status.Store(http.StatusOK)
		f.after(time.Minute)
		f.after(0)
		assert.NotContains(t, f.troubles(), first.ID)
		assert.Contains(t, f.troubles(), second.ID)
		require.NoError(t, f.DeleteWebhook(t.Context(), second.ID))
		f.after(0)
		assert.Empty(t, f.Troubles.Current())
	})
}
