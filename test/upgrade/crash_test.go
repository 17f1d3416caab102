package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
	"github.com/rollupd/rollupd/test/harness"
)

// recording is a scenario that ended in a crash, and what the release replied
// once it had recovered from that crash itself.
type recording struct {
	scenario
	// Saved is the last batch that SQL held at the crash.
	Saved   int
	Replies []reply
}

// playAndCrash gives a snapshot of the stores as a killed release left them.
func playAndCrash(t *testing.T, r release, s *harness.Stores, withPlugin bool) []byte {
	hooks := newReceiver(t)
	n := r.newNode(s)
	n.Start()
	sc := begin(t, r, n, hooks, withPlugin)
	saved := sc.Settled
	if s.IsEmbedded() {
		sc.crashEmbedded(t, n)
	} else {
		sc.crashOnServers(t, n)
	}
	snapshot := takeSnapshot(t, n)

	startAs(n, allRoles)
	sc.settle(t, n)
	sc.verify(n)
	defer n.Kill()
	return snapshot.finish(&recording{scenario: *sc, Saved: saved, Replies: sc.record(t, n)})
}

func hasUnsaved(s wire.Status) bool { return s.Unsaved > 0 }

// crashEmbedded takes SQLite's one write lock, so that nothing more is saved.
func (sc *scenario) crashEmbedded(t *testing.T, n *harness.Node) {
	ctx := context.Background()
	conn, err := n.SQL.Conn(ctx)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.ExecContext(ctx, "BEGIN IMMEDIATE")
	require.NoError(t, err)

	send(t, n, sc.next())
	sc.sendReject(n)
	n.AwaitStatus("unsaved events", hasUnsaved)
	n.Kill()
}

// crashOnServers leaves a batch at each step of an event's way: counted and not
// saved, in the stream and not counted, and only in the journal.
func (sc *scenario) crashOnServers(t *testing.T, n *harness.Node) {
	require.Zero(t, n.Terminate())
	startAs(n, "api,worker")
	send(t, n, sc.next())
	sc.sendReject(n)
	n.AwaitCounted()
	n.AwaitStatus("unsaved events", hasUnsaved)
	n.Kill()

	startAs(n, "api")
	send(t, n, sc.nextForNoWorker())
	n.Await(func() error {
		for _, s := range sc.series() {
			if !slices.ContainsFunc(streamEntries(t, n, s.signCode), func(entry string) bool {
				return strings.Contains(entry, batchMark(sc.Batches)) && !strings.Contains(entry, "messageId")
			}) {
				return fmt.Errorf("the node has not forwarded %s", s.signCode)
			}
		}
		return nil
	})

	n.RedisServer.Stop()
	n.AwaitStatus("Redis to be down", func(s wire.Status) bool { return !s.Stores.Redis.Up })
	send(t, n, byHTTP(sc.next()))
	sc.sendReject(n)
	n.Kill()
	n.RedisServer.Start()
}

// nextForNoWorker is a batch with no voids, since a void waits for a worker.
// Its revisions with no timestamp go by HTTP, so that the release gives them
// their time: a producer's entry gets one by the rule of the first to read it.
func (sc *scenario) nextForNoWorker() []*entry {
	batch := sc.next()
	sc.Entries = slices.DeleteFunc(sc.Entries, func(e *entry) bool { return e.Void && e.Batch == sc.Batches })
	for _, e := range batch {
		if e.Revision > 0 && e.Form == noTime {
			e.Stream = false
		}
	}
	return withoutVoids(batch)
}

func streamEntries(t *testing.T, n *harness.Node, signCode string) (texts []string) {
	entries, err := n.Redis.XRange(context.Background(), harness.Key("stream", signCode), "-", "+").Result()
	require.NoError(t, err)
	for _, entry := range entries {
		texts = append(texts, fmt.Sprint(entry.Values))
	}
	return texts
}

// requireUnfinished checks that the stores hold work that the release left
// undone. It looks at the release's own formats, which no longer change.
func (r *recording) requireUnfinished(t *testing.T, n *harness.Node) {
	files, err := filepath.Glob(filepath.Join(n.DataDir, "journal", "*"))
	require.NoError(t, err)
	last := batchMark(r.Batches)
	require.True(t, slices.ContainsFunc(files, func(path string) bool {
		content, _ := os.ReadFile(path) // a folder holds no events
		return strings.Contains(string(content), last)
	}), "the journal lacks the last batch")

	for _, s := range r.series() {
		var inSQL int
		for _, row := range n.Rows(s.signCode, "month") {
			inSQL += int(row.Count)
		}
		if n.IsEmbedded() {
			require.Len(t, r.ledger(s.signCode, r.Saved).Events(), inSQL, "events of %s in SQL", s.signCode)
			continue
		}
		// A correction saves what was counted before it, so SQL may have a part of the next batch.
		require.LessOrEqual(t, inSQL, len(r.ledger(s.signCode, r.Saved+1).Events()), "events of %s in SQL", s.signCode)
		blocks, err := n.Redis.LLen(context.Background(), harness.Key("bodies", s.signCode)).Result()
		require.NoError(t, err)
		require.Positive(t, blocks, "unsaved blocks of %s", s.signCode)
		stream := strings.Join(streamEntries(t, n, s.signCode), "")
		require.Contains(t, stream, batchMark(r.Batches-1))
		require.NotContains(t, stream, last)
	}
}
