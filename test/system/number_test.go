package system_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

func TestNumbersStayExactInEveryStore(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		n := s.Start()
		const widest = "99999999999999999999.999999999999999999999999999999"
		cases := map[string]struct {
			values        []string
			sum, min, max string
		}{
			"only negatives":    {[]string{"-5", "-3"}, "-8", "-5", "-3"},
			"wider than floats": {[]string{"9007199254740993", "0.1234567890123456789"}, "9007199254740993.1234567890123456789", "0.1234567890123456789", "9007199254740993"},
			"tenths":            {[]string{"0.1", "0.2", "1000.1"}, "1000.4", "0.1", "1000.1"},
			"past int64":        {[]string{"9223372036854775807", "1", "9223372036854775807"}, "18446744073709551615", "1", "9223372036854775807"},
			"cancelling":        {[]string{"1.50", "-0", "-1.5"}, "0", "-1.5", "1.5"},
			"exponents":         {[]string{"1e3", "2.5E-3", "9", "10"}, "1019.0025", "0.0025", "1000"},
			"widest":            {[]string{widest, widest, "-1"}, "199999999999999999998.999999999999999999999999999998", "-1", widest},
			"half to even":      {[]string{"0.5e-30", "1.5e-30", "2.5e-30"}, "0.000000000000000000000000000004", "0", "0.000000000000000000000000000002"},
		}
		ledgers := map[string]*reference.Ledger{}
		for signCode, c := range cases {
			ledgers[signCode] = reference.NewLedger()
			// One request each, as bare JSON numbers, so that stored totals are added to.
			for i, value := range c.values {
				n.PostWait(fmt.Sprintf(`{"messageId": %d, "signCode": %q, "value": %s, "timestamp": "2024-03-04T12:00:00Z"}`, i, signCode, value)).Expect(http.StatusOK)
				ledgers[signCode].Add(ev(signCode, fmt.Sprint(i), value, "2024-03-04"))
			}
		}
		n.AwaitDrained()
		for signCode, c := range cases {
			want := harness.Row{Label: "2024-03", Count: int64(len(c.values)), Value: c.sum, Sum: c.sum, Min: c.min, Max: c.max}
			assert.Equal(t, []harness.Row{want}, s.Rows(signCode, "month"), signCode)
			n.Verify(signCode, plainSum, ledgers[signCode])
		}
		assert.Equal(t, "-4", harness.Text(n.Total("only negatives").Avg))
	})
}
