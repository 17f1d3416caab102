package upgrade

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// receiver takes a webhook's deliveries, and keeps one for each webhook-id.
type receiver struct {
	*httptest.Server
	deliveries sync.Map
}

type delivery struct {
	signed, signature string
	body              []byte
}

func newReceiver(t *testing.T) *receiver {
	r := new(receiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err == nil {
			id := request.Header.Get("webhook-id")
			signed := fmt.Sprintf("%s.%s.%s", id, request.Header.Get("webhook-timestamp"), body)
			r.deliveries.Store(id, delivery{signed, request.Header.Get("webhook-signature"), body})
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// alerts checks every signature, and lists the buckets that alerts fired for.
func (r *receiver) alerts(t *testing.T, secret string) (buckets []string) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	require.NoError(t, err)
	for _, value := range r.deliveries.Range {
		d := value.(delivery)
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(d.signed))
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), d.signature)

		var notification wire.Notification
		require.NoError(t, json.Unmarshal(d.body, &notification))
		if notification.Type == "alert.fired" {
			var notice wire.AlertNotice
			require.NoError(t, json.Unmarshal(notification.Data, &notice))
			buckets = append(buckets, notice.Bucket)
		}
	}
	return buckets
}

func (sc *scenario) awaitDeliveries(t *testing.T, n *harness.Node) {
	t.Helper()
	testenv.Eventually(t, "the deliveries", func() error {
		deliveries, err := n.Client.Deliveries(context.Background(), sc.Webhook.ID)
		for _, d := range deliveries {
			if d.State != "delivered" {
				return fmt.Errorf("%s is %s: %s", d.Type, d.State, d.LastError)
			}
		}
		return err
	})
}
