package export

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

func TestAPageOfBucketsIsTheJSONOfItsWireType(t *testing.T) {
	start := time.Date(2024, 10, 11, 22, 0, 0, 0, time.FixedZone("", 5*3600+45*60))
	full := wire.Bucket{
		Start: start, End: start.Add(time.Hour).UTC(), Other: true, Partial: true,
		Group: wire.Group{"region": new("<\"é\\\n"), `a"b`: nil},
		Stats: wire.Stats{Value: new("-1.5"), Count: 2, Sum: "3", Min: new("4"), Max: new("5"), Avg: new("6"), First: new("7"), Last: new("8")},
	}
	for _, part := range []any{full, full.Stats} {
		for field, value := range reflect.ValueOf(part).Fields() {
			require.False(t, value.IsZero(), "the test must set %s", field.Name)
		}
	}
	empty := wire.Bucket{Start: start, End: start, Stats: wire.Stats{Sum: "0"}}
	for _, buckets := range [][]wire.Bucket{{}, {empty}, {full, empty, full}} {
		reply := wire.Rollups{SignCode: "s", Granularity: "hour", Timezone: "UTC", LogicType: "sum", Total: full.Stats, Next: "n", Stale: true}
		var got strings.Builder
		page := NewPage(&got, []string{"region", `a"b`})
		for _, bucket := range buckets {
			require.NoError(t, page.Add(bucket))
		}
		require.NoError(t, page.Finish(reply))
		reply.Buckets = buckets
		want, err := json.Marshal(reply)
		require.NoError(t, err)
		require.JSONEq(t, string(want), got.String())
	}
}
