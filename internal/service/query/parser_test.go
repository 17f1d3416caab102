package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/redis"
)

func TestRememberedBucketServesOnlyItsOwnTextAndLogic(t *testing.T) {
	compile := func(logicType string) *stats.Logic {
		logic, err := stats.Compile(series.Shape{LogicType: logicType, Timezone: "UTC"}, calendar.Host, nil)
		require.NoError(t, err)
		return logic
	}
	p, sum, count := newParser(), compile("sum"), compile("count")
	value := func(logic *stats.Logic, total, events string) string {
		raw := redis.RawBucket{Sum: total, Rest: "count=" + events + " start=0 changed=1"}
		parts, err := p.parse(logic, calendar.Day, []redis.RawBucket{raw})
		require.NoError(t, err)
		return *parts[0].report.Value
	}
	for range 2 {
		require.Equal(t, []string{"7", "8", "2", "3"}, []string{value(sum, "7", "2"), value(sum, "8", "2"), value(count, "7", "2"), value(count, "7", "3")})
	}
}
