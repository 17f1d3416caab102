package export

import (
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/wire"
)

func TestStatementKeepsTextAsTextAndRowsApart(t *testing.T) {
	one := wire.Stats{Value: new("1"), Count: 1, Sum: "1", Min: new("1")}
	var out strings.Builder
	require.NoError(t, Statement(&out, wire.Statement{
		SignCode: "=s", Period: "2024-10", Unit: "@kWh", Total: wire.Stats{Value: new("3"), Count: 3, Sum: "3"},
	}, []string{"+plan", "region"},
		sound([]wire.StatementLine{
			{Group: wire.Group{"region": nil}, Stats: one},
			{Group: wire.Group{"region": new("")}, Stats: one},
			{Group: wire.Group{"region": new("=1,2")}, Stats: one},
		}),
		sound([]wire.Adjustment{
			{Group: wire.Group{"+plan": new("pro")}, Value: "-2.5", Count: -1, Sum: "-2.5"},
			{Value: "-2.5", Count: -1, Sum: "-2.5"},
		}),
	))
	assert.Equal(t, `row,signCode,period,unit,'+plan,region,value,count,sum,min,max,avg,first,last
line,'=s,2024-10,'@kWh,,,1,1,1,1,,,,
line,'=s,2024-10,'@kWh,,',1,1,1,1,,,,
line,'=s,2024-10,'@kWh,,"'=1,2",1,1,1,1,,,,
total,'=s,2024-10,'@kWh,,,3,3,3,,,,,
adjustment,'=s,2024-10,'@kWh,pro,,-2.5,-1,-2.5,,,,,
total adjustment,'=s,2024-10,'@kWh,,,-2.5,-1,-2.5,,,,,
`, out.String())
}

func sound[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
