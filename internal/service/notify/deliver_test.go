package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/testenv"
)

type received struct {
	http.Header
	body string
}

// receiver is a webhook's far end, on loopback.
type receiver struct {
	*httptest.Server
	got chan received
	// status is the answer. At 0 the receiver waits for one from answer.
	status atomic.Int32
	answer chan int
	// location is sent with every answer. Set it before the first request.
	location string
	// retryAfter, once set, is sent with every answer.
	retryAfter atomic.Pointer[string]
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{got: make(chan received, 1000), answer: make(chan int)}
	r.status.Store(http.StatusNoContent)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		status := int(r.status.Load())
		r.got <- received{request.Header, string(body)}
		if status == 0 {
			select {
			case status = <-r.answer:
			case <-request.Context().Done():
				return
			}
		}
		w.Header().Set("Location", r.location)
		if wait := r.retryAfter.Load(); wait != nil {
			w.Header().Set("Retry-After", *wait)
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) next(t *testing.T) received {
	t.Helper()
	select {
	case got := <-r.got:
		return got
	case <-time.After(testenv.Patience):
		require.FailNow(t, "nothing was delivered")
		return received{}
	}
}

func (f *fixture) enqueue(typ string, data any) {
	f.t.Helper()
	f.write(func(tx *sqldb.Tx) error { return f.Enqueue(f.t.Context(), tx, typ, data) })
}

func TestDeliveryIsSignedAndGoesToWhoAskedForIt(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		all, some := newReceiver(t), newReceiver(t)
		hook := f.hook(all.URL)
		f.hook(some.URL, AlertFired, AuditDifferences)
		f.enqueue(StatementIssued, map[string]string{"signCode": "café"})
		f.after(time.Second)

		got := all.next(t)
		assert.JSONEq(t, `{"type":"statement.issued","timestamp":"2024-10-11T12:00:00Z","data":{"signCode":"café"}}`, got.body)
		delivery := f.deliveries(hook)[0]
		assert.Equal(t, wire.Delivery{
			ID: got.Get("webhook-id"), Type: StatementIssued, State: delivered, Attempts: 1, CreatedAt: noon, Payload: []byte(got.body),
		}, delivery)

		// By the specification's steps, and not by the library that signed.
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(hook.Secret, "whsec_"))
		require.NoError(t, err)
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%d.%s", delivery.ID, noon.Unix()+1, got.body)
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), got.Get("webhook-signature"))
		assert.Equal(t, fmt.Sprint(noon.Unix()+1), got.Get("webhook-timestamp"))

		f.after(time.Hour)
		assert.Empty(t, all.got)
		assert.Empty(t, some.got)
	})
}

func TestRetriesComeInStagesAndThenByHand(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		r := newReceiver(t)
		r.status.Store(http.StatusInternalServerError)
		hook := f.hook(r.URL)
		f.enqueue(AlertFired, 1)
		f.after(0)
		id := r.next(t).Get("webhook-id")
		for _, stage := range retryStages {
			f.after(stage - time.Millisecond)
			require.Empty(t, r.got, "before %s", stage)
			f.after(time.Millisecond)
			require.Equal(t, id, r.next(t).Get("webhook-id"))
		}
		f.after(48 * time.Hour)
		assert.Empty(t, r.got)
		delivery := f.deliveries(hook)[0]
		assert.Equal(t, []any{failed, 10, "the receiver answered 500"}, []any{delivery.State, delivery.Attempts, delivery.LastError})

		r.status.Store(http.StatusOK)
		_, err := f.Retry(t.Context(), f.hook(r.URL).ID, id)
		assert.Equal(t, fault.NotFound, fault.KindOf(err), "another webhook's delivery")
		_, err = f.Retry(t.Context(), hook.ID, id)
		require.NoError(t, err)
		f.after(0)
		delivery = f.deliveries(hook)[0]
		assert.Equal(t, []any{delivered, 11, ""}, []any{delivery.State, delivery.Attempts, delivery.LastError})
	})
}

func TestRacingNodesSendEachDeliveryOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		r := newReceiver(t)
		f.hook(r.URL)
		const n = 40
		for i := range n {
			f.enqueue(AlertFired, i)
		}
		f.onManyNodes(0)
		require.Len(t, r.got, n)
		bodies := map[string]bool{}
		for range n {
			bodies[r.next(t).body] = true
		}
		assert.Len(t, bodies, n)
	})
}

func TestNodePausedPastItsLeaseCannotUndoADelivery(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		r := newReceiver(t)
		r.status.Store(0)
		hook := f.hook(r.URL)
		f.enqueue(AlertFired, 1)
		paused := f.node(f.DB)
		paused.tick(t.Context())
		r.next(t)

		r.status.Store(http.StatusOK)
		f.after(lease - time.Millisecond)
		assert.Empty(t, r.got)
		f.after(time.Millisecond)
		r.answer <- http.StatusInternalServerError
		paused.senders.Wait()
		assert.Equal(t, delivered, f.deliveries(hook)[0].State)
	})
}

func TestHangingReceiverDelaysNoOtherNorAShutdown(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	hanging, healthy := newReceiver(t), newReceiver(t)
	hanging.status.Store(0)
	hook := f.hook(hanging.URL)
	f.hook(healthy.URL)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	for i := range 3 {
		f.enqueue(AlertFired, i)
		healthy.next(t)
	}
	hanging.next(t)
	assert.Empty(t, hanging.got, "its first attempt is still open")

	stop()
	running.Wait()
	cut := f.deliveries(hook)[0]
	assert.Equal(t, []any{pending, &noon}, []any{cut.State, cut.NextAttemptAt}, "another node can take it at once")
}

func TestRedirectIsNotFollowed(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	first, second := newReceiver(t), newReceiver(t)
	first.status.Store(http.StatusTemporaryRedirect)
	first.location = second.URL
	hook := f.hook(first.URL)
	f.enqueue(AlertFired, 1)
	f.after(0)
	assert.Empty(t, second.got)
	assert.Contains(t, f.deliveries(hook)[0].LastError, "redirects are not followed")
}

func TestGuardSeesTheResolvedAddressAndErrorsHideTheURL(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	r := newReceiver(t)
	f.client = newClient(func(address netip.Addr) error {
		assert.True(t, address.IsLoopback())
		return errors.New("refused by the guard")
	})
	hook := f.hook(strings.Replace(r.URL, "127.0.0.1", "user:hunter2@localhost", 1) + "/token")
	f.enqueue(AlertFired, 1)
	f.after(0)
	assert.Empty(t, r.got)
	lastError := f.deliveries(hook)[0].LastError
	assert.Contains(t, lastError, "refused by the guard")
	assert.NotContains(t, lastError, "token")

	hooks, err := f.Webhooks(t.Context())
	require.NoError(t, err)
	assert.Empty(t, hooks[0].Secret)
	assert.NotContains(t, hooks[0].URL, "hunter2")
}

// Nothing here opens a connection.
func TestCheckAddress(t *testing.T) {
	for _, refused := range []string{
		"169.254.0.0", "169.254.255.255", "::ffff:169.254.0.1", "fe80::1", "fe80::1%eth0", "224.0.0.1", "ff02::1", "0.0.0.0", "::",
	} {
		assert.Error(t, checkAddress(netip.MustParseAddr(refused)), refused)
	}
	for _, refused := range metadataAddresses {
		assert.Error(t, checkAddress(netip.AddrFrom16(refused.As16()).WithZone("eth0")), refused)
	}
	for _, allowed := range []string{"127.0.0.1", "::1", "10.0.0.1", "169.253.255.255", "169.255.0.0", "192.0.2.1", "2001:db8::1"} {
		assert.NoError(t, checkAddress(netip.MustParseAddr(allowed)), allowed)
	}
}

func TestCheckWebhook(t *testing.T) {
	secret := secretPrefix + strings.Repeat("A", 32)
	assert.NoError(t, checkWebhook(wire.Webhook{URL: "https://receiver.invalid/x", Secret: secret}))
	for _, url := range []string{"", "receiver.invalid", "file:///x", "http://", "http://a b/", "http://[fe80::1]/", "http://a/" + strings.Repeat("x", MaxURLBytes)} {
		assert.ErrorContains(t, checkWebhook(wire.Webhook{URL: url, Secret: secret}), "url:", url)
	}
	for _, secret := range []string{secret[len(secretPrefix):], secret[:len(secret)-4], secret + "!", secret + "\n"} {
		assert.ErrorContains(t, checkWebhook(wire.Webhook{URL: "http://receiver.invalid", Secret: secret}), "secret:")
	}
	assert.ErrorContains(t, checkWebhook(wire.Webhook{URL: "http://receiver.invalid", Secret: secret, Types: []string{"alert"}}), "types:")
}

func TestDeliveriesArePagedFilteredAndPruned(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		hook := f.hook(newReceiver(t).URL)
		f.enqueue(AlertFired, 0)
		f.after(0)
		f.enqueue(AlertFired, 1)
		f.enqueue(AlertFired, 2)
		all := f.deliveries(hook)
		list := func(query DeliveryQuery) []wire.Delivery {
			page, err := f.Deliveries(t.Context(), hook.ID, query)
			require.NoError(t, err)
			return page
		}
		assert.Equal(t, all[1:2], list(DeliveryQuery{Before: all[2].ID, Limit: 1}))
		assert.Equal(t, all[:1], list(DeliveryQuery{State: delivered, Limit: 10}))
		for _, bad := range []DeliveryQuery{{}, {Limit: MaxDeliveryPage + 1}, {Limit: 1, State: "sent"}, {Limit: 1, Before: "x"}} {
			_, err := f.Deliveries(t.Context(), hook.ID, bad)
			assert.Equal(t, fault.Invalid, fault.KindOf(err))
		}

		f.nowMs.Add(KeepDeliveries.Milliseconds())
		require.NoError(t, f.prune(t.Context()))
		assert.Equal(t, all, f.deliveries(hook))
		f.nowMs.Add(pruneEvery.Milliseconds())
		require.NoError(t, f.prune(t.Context()))
		assert.Equal(t, all[1:], f.deliveries(hook), "pending ones stay")

		require.NoError(t, f.DeleteWebhook(t.Context(), hook.ID))
		assert.Zero(t, sqltest.Value[int](t, f.DB, "SELECT COUNT(*) FROM deliveries"))
		assert.Equal(t, fault.NotFound, fault.KindOf(f.DeleteWebhook(t.Context(), hook.ID)))
	})
}

func TestWebhooksAreLimitedInNumber(t *testing.T) {
	f := setUp(t, sqltest.Open(t, ""))
	for range MaxWebhooks {
		f.hook("http://receiver.invalid")
	}
	_, err := f.CreateWebhook(t.Context(), wire.Webhook{URL: "http://receiver.invalid"})
	assert.Equal(t, fault.Conflict, fault.KindOf(err))
}
