package upgrade

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
)

var update = flag.Bool("update", false, "have the release write the fixtures in testdata again")

func TestOpensWhatTheReleaseStored(t *testing.T) {
	t.Parallel()
	// The fixtures run everywhere, so that they work on the day that they are needed.
	t.Run("fixtures", func(t *testing.T) {
		harness.Each(t, func(t *testing.T, s *harness.Stores) { checkOpens(t, fixture(t, s), s) })
	})
	if err := findRelease(); err != nil {
		t.Logf("ran from the fixtures alone: %v", err)
		return
	}
	t.Run("fresh", func(t *testing.T) {
		harness.Each(t, func(t *testing.T, s *harness.Stores) {
			checkOpens(t, playAndCrash(t, builtRelease(t), storesLike(t, s), true), s)
		})
	})
}

func fixture(t *testing.T, s *harness.Stores) []byte {
	path := filepath.Join("testdata", filepath.Base(t.Name())+".zip")
	if *update {
		// A plug-in's module would be most of the file.
		require.NoError(t, os.WriteFile(path, playAndCrash(t, builtRelease(t), storesLike(t, s), false), 0o644))
	}
	snapshot, err := os.ReadFile(path)
	require.NoError(t, err)
	return snapshot
}

func storesLike(t *testing.T, s *harness.Stores) *harness.Stores {
	if s.IsEmbedded() {
		return harness.Embedded(t)
	}
	return harness.Real(t)
}

func checkOpens(t *testing.T, snapshot []byte, s *harness.Stores) {
	hooks := newReceiver(t)
	n := newNode(s)
	r := loadSnapshot(t, snapshot, n, hooks)
	r.requireUnfinished(t, n)

	n.Start()
	n.AwaitDrained()
	for _, then := range r.Replies {
		// Finished deliveries are kept for 30 days.
		if then.Path != r.deliveriesPath() || r.isRecent() {
			assertSameReply(t, n, then)
		}
	}
	r.verify(n)
	r.checkCarriesOn(t, n, hooks)
}

// The scenario has few groups, and the migration reads them 10,000 rows at a time.
func TestPacksManyGroupsOfTheRelease(t *testing.T) {
	if err := findRelease(); err != nil {
		t.Skipf("needs a running node of the release: %v", err)
	}
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		const customers = 7000
		n := builtRelease(t).newNode(s)
		n.Start()
		n.Define("s", `{"groupBy": ["customer"]}`)
		events := make([]client.Event, 2*customers)
		for i := range events {
			events[i] = single("s", strconv.Itoa(i), strconv.Itoa(i), 1+i/customers)
			events[i].Fields = map[string]any{"customer": i % customers}
		}
		n.Save(events...)
		before := n.Rollups("s", "groupBy=customer")
		require.Len(t, before.Buckets, len(events))
		require.Zero(t, n.Terminate())

		n.Args[0] = harness.Binary(t)
		n.Start()
		require.True(t, assert.ObjectsAreEqual(before, n.Rollups("s", "groupBy=customer")))
		n.RequireCleanAudit()
	})
}
