package importer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/sdk/wire"
)

func TestARowWhoseForgottenIDCountedAgainIsNamed(t *testing.T) {
	sc := newScope("s", 0, wire.Series{})
	at := func(sec int64) *copyOf {
		return &copyOf{scope: sc, Event: event.Event{ID: []byte("a"), Time: event.Time{Sec: sec}}}
	}
	row := at(60)
	row.origin = origin{file: &file{name: "f"}, line: 2, row: 1}
	v := &verifier{result: &Result{Accepted: 1, Counted: 1}}
	v.judge(row, []*copyOf{at(0), at(60)})
	require.Len(t, v.result.Problems, 1)
	assert.Contains(t, v.result.Problems[0].Reason, `the id "a" is counted twice`)
	assert.Equal(t, int64(1), v.result.Rejected)
}
