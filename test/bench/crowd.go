package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

// benchCrowd keeps one node busy with slow exports and large queries, and times what
// must not wait behind them.
func benchCrowd(t *scope, o options) {
	const exports, queries, adminKey = 40, 24, "the-admin-key-of-the-crowd-benchmark"
	figuresHeader()
	month := customerShape("", "", 1, 100_000, 0, fourWeeks, 0, 0)
	month.pickCustomer = nil
	loader := startServer(t, o).defineGroups(month)
	loader.run(generate(month, o.scaled(1_000_000)))
	require.Zero(t, loader.Terminate())
	o.serveFlags = append(slices.Clone(o.serveFlags), "--admin-key", adminKey)
	other, s := startOn(t, o, loader.Stores), startOn(t, o, loader.Stores)

	ctx, stop := context.WithCancel(context.Background())
	var crowd sync.WaitGroup
	var answered, refused, broken atomic.Int64
	keepAsking := func(path string, pause time.Duration) {
		for ctx.Err() == nil {
			switch status, err := readAt(ctx, s.URL+path, adminKey, pause); {
			case ctx.Err() != nil:
			case err == nil && status == http.StatusOK:
				answered.Add(1)
			case err == nil && status == http.StatusServiceUnavailable:
				refused.Add(1)
			default:
				broken.Add(1)
			}
		}
	}
	for range exports {
		crowd.Go(func() { keepAsking("/v1/series/s0/events?format=csv", 100*time.Millisecond) })
	}
	for range queries {
		crowd.Go(func() { keepAsking(rollupsPath+"groupBy=customer&top=10", 0) })
	}
	time.Sleep(2 * time.Second)

	var revoked, counted []time.Duration
	for i := range 8 {
		key, err := other.Client.CreateKey(ctx, wire.Key{Name: "brief", Scope: "read"})
		require.NoError(t, err)
		await := func(want int) {
			for status := 0; status != want; time.Sleep(10 * time.Millisecond) {
				status, err = readAt(ctx, s.URL+"/v1/series/s0", key.Secret, 0)
				require.NoError(t, err)
			}
		}
		await(http.StatusOK)
		require.NoError(t, other.Client.DeleteKey(ctx, key.ID))
		revoked = append(revoked, timed(func() { await(http.StatusUnauthorized) }))
		counted = append(counted, timed(func() {
			s.PostWait(fmt.Sprintf(`{"signCode": "new%d", "messageId": "a", "value": 1}`, i)).Expect(http.StatusOK)
		}))
	}
	stop()
	crowd.Wait()
	require.Zero(t, broken.Load())
	row(fmt.Sprintf("%d exports at 250 KB a second, and %d clients that ask for the top ten", exports, queries),
		fmt.Sprintf("%d answered, %d refused", answered.Load(), refused.Load()), "")
	timeRow("A revocation on another node, at worst in 8", slices.Max(revoked), 2*time.Second)
	timeRow("Counting a new series, at worst in 8", slices.Max(counted), time.Second)
	peak := peakMemory(s.Pid())
	row("Peak memory", megabytes(peak), verdict("under 800 MB", peak < 800e6))
}

// readAt reads a reply, with a pause after each 25 KB.
func readAt(ctx context.Context, url, key string, pause time.Duration) (status int, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	for {
		if _, err := io.CopyN(io.Discard, reply.Body, 25_000); errors.Is(err, io.EOF) {
			return reply.StatusCode, nil
		} else if err != nil {
			return 0, err
		}
		time.Sleep(pause)
	}
}
