package notify

import (
	"encoding/json"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
	"github.com/rollupd/rollupd/sdk/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is one node, with a clock that only the test moves.
type fixture struct {
	*Service
	t     *testing.T
	nowMs atomic.Int64
}

var noon = time.Date(2024, 10, 11, 12, 0, 0, 0, time.UTC)

func each(t *testing.T, test func(t *testing.T, f *fixture)) {
	sqltest.Each(t, func(t *testing.T, db *sqldb.DB) { test(t, setUp(t, db)) })
}

func setUp(t *testing.T, db *sqldb.DB) *fixture {
	f := &fixture{t: t}
	f.nowMs.Store(noon.UnixMilli())
	f.Service = f.node(db)
	return f
}

// node returns a Service on the fixture's clock. An error in its log fails the test,
// unless it is a receiver's.
func (f *fixture) node(db *sqldb.DB) *Service {
	log := slog.New(slog.NewTextHandler(failOnWrite{f.t}, &slog.HandlerOptions{Level: slog.LevelError}))
	s := New(Config{DB: db, Log: log, Clock: func() time.Time { return time.UnixMilli(f.nowMs.Load()).UTC() }})
	f.t.Cleanup(s.client.CloseIdleConnections)
	return s
}

type failOnWrite struct{ t *testing.T }

func (w failOnWrite) Write(line []byte) (int, error) {
	assert.Contains(w.t, string(line), "mend the receiver")
	return len(line), nil
}

// after moves the clock, and does all the background work that is then due.
func (f *fixture) after(d time.Duration) {
	f.nowMs.Add(d.Milliseconds())
	f.tick(f.t.Context())
	f.senders.Wait()
}

func (f *fixture) write(fn func(tx *sqldb.Tx) error) {
	f.t.Helper()
	require.NoError(f.t, f.DB.Write(f.t.Context(), fn))
}

func (f *fixture) hook(url string, types ...string) wire.Webhook {
	f.t.Helper()
	hook, err := f.CreateWebhook(f.t.Context(), wire.Webhook{URL: url, Types: types})
	require.NoError(f.t, err)
	return hook
}

// deliveries lists a webhook's deliveries, oldest first.
func (f *fixture) deliveries(hook wire.Webhook) []wire.Delivery {
	f.t.Helper()
	deliveries, err := f.Deliveries(f.t.Context(), hook.ID, DeliveryQuery{Limit: MaxDeliveryPage})
	require.NoError(f.t, err)
	slices.Reverse(deliveries)
	return deliveries
}

func (f *fixture) notices(hook wire.Webhook) []wire.AlertNotice {
	f.t.Helper()
	var notices []wire.AlertNotice
	for _, delivery := range f.deliveries(hook) {
		var body struct{ Data wire.AlertNotice }
		require.NoError(f.t, json.Unmarshal(delivery.Payload, &body))
		notices = append(notices, body.Data)
	}
	return notices
}
