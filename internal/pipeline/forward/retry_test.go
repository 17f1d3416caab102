package forward

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqltest"
)

func TestAStreamThatRefusesIsNamedAndHoldsUpNoOther(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	conn, err := redis.Open("", log)
	require.NoError(t, err)
	defer conn.Close()
	m := newModel(t, 0, redis.NewStore(conn, "model"), sqltest.Open(t, ""), log)
	blocked, open := m.series[0], m.series[1]
	blocked.block()
	var added []string
	m.f.Added = func(signCode string) { added = append(added, signCode) }
	for range 20 {
		m.append(nil)
		m.send(false)
		m.send(false)
	}
	queues := m.f.queues[m.f.journal.ID()]
	assert.False(t, queues[open.signCode].hasUnsent())
	assert.Equal(t, 1, queues[blocked.signCode].failures, "it is not tried again before its time")
	assert.Empty(t, m.f.ready, "the loop can sleep")

	m.now = m.now.Add(longestRetry)
	m.send(false)
	troubles := m.config.Troubles.Current()
	require.Len(t, troubles, 1)
	assert.Contains(t, troubles[0].String(), blocked.stream+" is not a stream")

	blocked.unblock()
	m.now = m.now.Add(longestRetry)
	m.send(false)
	assert.True(t, slices.Contains(added, blocked.signCode))
	assert.Empty(t, m.config.Troubles.Current())
}
