package stats

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/sdk/wire"
)

func TestFilterAndProjectionAgreeWithParsedGroups(t *testing.T) {
	fields := []string{"a", `b"`, "c"}
	logic := &Logic{Shape: series.Shape{GroupBy: fields}, groupPrefixes: groupPrefixes(fields)}
	value := rapid.SampledFrom([]*string{nil, new(""), new("null"), new("x"), new("x "), new(`x"`), new(`x\`), new(`x","b":"`), new("é")})
	group := rapid.Custom(func(t *rapid.T) wire.Group {
		return wire.Group{fields[0]: value.Draw(t, "a"), fields[1]: value.Draw(t, "b"), fields[2]: value.Draw(t, "c")}
	})
	rapid.Check(t, func(t *rapid.T) {
		wanted := rapid.MapOf(rapid.SampledFrom(fields), rapid.SliceOfN(value, 1, 4)).Draw(t, "filter")
		kept := rapid.SliceOfDistinct(rapid.SampledFrom(fields), rapid.ID).Draw(t, "kept")
		filter := logic.FilterOf(wanted)
		var keys []string
		for _, g := range rapid.SliceOfN(group, 1, 30).Draw(t, "groups") {
			key, matches := GroupKey(fields, g), true
			for field, values := range wanted {
				matches = matches && slices.Contains(values, g[field])
			}
			require.Equal(t, matches, filter.Has([]byte(key)), key)
			require.Equal(t, GroupKey(kept, g), logic.Project(kept).Of(key))
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for i, low := range keys {
			for j, high := range append(keys[i:len(keys):len(keys)], "") {
				if slices.ContainsFunc(keys[i:min(i+j+1, len(keys))], func(key string) bool { return filter.Has([]byte(key)) }) {
					require.True(t, filter.MayHave([]byte(low), []byte(high)), "from %s to %s", low, high)
				}
			}
		}
	})
}
