package plugin_test

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/plugin"
)

func TestNumberAndScaledAgree(t *testing.T) {
	for text, want := range map[string]string{"12.5": "25/2", "-0.05": "-1/20", "010": "10", ".5": "1/2", "1e-30": "1/1000000000000000000000000000000", "99999999999999999999": "99999999999999999999"} {
		e := plugin.NewEvent(map[string]string{"x": text})
		number, err := e.Number("x")
		require.NoError(t, err, text)
		assert.Equal(t, want, number.RatString())
		scaled, err := e.Scaled("x")
		require.NoError(t, err, text)
		assert.Equal(t, want, new(big.Rat).SetFrac(scaled, plugin.Scale()).RatString())
	}
	for _, text := range []string{"", "NaN", "1/2", "0x10", ".-5", "1.2.3", "1e-999999"} {
		_, err := plugin.NewEvent(map[string]string{"x": text}).Scaled("x")
		assert.ErrorContains(t, err, "not a number", text)
	}
	_, err := plugin.NewEvent(nil).Scaled("x")
	assert.EqualError(t, err, "x is missing")
}
