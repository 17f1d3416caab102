package transform_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/core/transform"
)

var sample = &event.Event{
	ID: []byte("m"), ValueKind: event.Number, Value: decimal.MustParse("2.5"),
	Fields: []byte(`{"unit":"KB","qty":"4","zero":0,"paid":true,"flag":"false","blank":"","none":null,"usage":{"in":10,"out put":5},"größe":3,"unit price":0.1,"count":7}`),
}

func TestEval(t *testing.T) {
	for source, want := range map[string]string{
		`unit == "KB" ? value * 1000 : value`:     "2500",
		`0.1 + 0.2`:                               "0.3",
		`größe * 0.1234567890123456789012345`:     "0.3703703670370370367037035",
		`value * qty - 1_000 / 1e2`:               "0",
		`-value / 3`:                              "-0.833333333333333333333333333333",
		`count % 4 + 2 ** 10 + 10 ^ -2`:           "1027.01",
		`usage.in + usage["out put"]`:             "15",
		`$env["unit price"] * 2`:                  "0.2",
		`absent?.x ?? none ?? blank ?? zero ?? 9`: "0",
		`qty`:                                   "4",
		`paid && !flag ? 1 : 0`:                 "1",
		`flag == false and qty == 4.0 ? 1 : 0`:  "1",
		`absent == null && none == nil ? 1 : 0`: "1",
		`absent != "x" || 1 / zero > 0 ? 1 : 0`: "1",
		`zero > 0 ? 1 / zero : 5`:               "5",
		`1 < value <= 2.5 ? 1 : 0`:              "1",
		`qty < 10 ? 1 : 0`:                      "1",
		`unit in ["MB", "KB"] ? 1 : 0`:          "1",
		`unit not in ["MB"] ? 1 : 0`:            "1",
		`unit startsWith "K" ? 1 : 0`:           "1",
		`abs(-value) + min(3, value, 9)`:        "5",
		`max(value, qty)`:                       "4",
		`round(value) * 10 + round(-value)`:     "27",
		`round(value / 3, 2)`:                   "0.83",
		`floor(-value) + ceil(value / 1e9)`:     "-2",
		`ceil(1201, -2)`:                        "1300",
		`convert(value, "Wh", "kWh")`:           "0.0025",
		`convert(value, unit, "B")`:             "2500",
		`convert(1, "GiB", "MB")`:               "1073.741824",
		`convert(1, "MB", "Mbit")`:              "8",
		`convert(90, "min", "h")`:               "1.5",
		`convert(1, "kWh", "MJ")`:               "3.6",
		`convert(16, "oz", "lb")`:               "1",
		`convert(1, "mi", "ft")`:                "5280",
		`convert(128, "floz", "gal")`:           "1",
		`convert(1, "ft3", "L")`:                "28.316846592",
		`convert(98.6, "F", "C")`:               "37",
		`convert(-40, "°C", "°F")`:              "-40",
		`convert(0, "K", "F")`:                  "-459.67",
	} {
		program, err := transform.Compile(source)
		require.NoError(t, err, source)
		got, err := program.Eval(sample)
		require.NoError(t, err, source)
		assert.Equal(t, want, got.String(), source)
	}
}

func TestCompileGivesPositionAndCause(t *testing.T) {
	for source, want := range map[string]string{
		``:                            "is empty",
		`value *`:                     "the expression ends too soon",
		`value * * 2`:                 "at character 9: unexpected token",
		`größe / (1 - 1)`:             "at character 7: division by zero",
		`value + "a"`:                 "at character 9: needs a number, but gets text",
		`value > 1`:                   "needs a number, but gets true or false",
		`value + 1 ? 1 : 2`:           "needs true or false",
		`paid ? 1 : "a"`:              "at character 12: needs a number",
		`sqrt(value)`:                 "at character 1: sqrt is not a function",
		`1 + now()`:                   "at character 5: now is not a function",
		`abs(1, 2)`:                   "write abs(x)",
		`round(value, 0.5)`:           "decimals must be a whole number",
		`convert(value, unit, "kwh")`: `at character 22: "kwh" is not a unit; letter case matters, as in kWh`,
		`convert(value, "kg", "m")`:   "cannot convert mass in kg to length in m",
		`1..1000000000`:               "the operator .. is not supported",
		`map(x, # * 2)`:               "map is not a function",
		`let x = 1; x`:                "only fields",
		`0x10`:                        "is not a number",
		`1e20`:                        "more than 20 digits",
		`9 ** 9 ** 9`:                 "an exponent must be",

		strings.Repeat("1+", transform.MaxBytes) + "1":               "the limit is 4096",
		strings.Repeat("a+", transform.MaxDepth) + "a":               "levels",
		strings.Repeat("(", 100) + "a" + strings.Repeat("?:a)", 100): "transferFunction",
	} {
		_, err := transform.Compile(source)
		assert.ErrorContains(t, err, want, "%.40s", source)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

func TestEvalNamesTheCause(t *testing.T) {
	for source, want := range map[string]string{
		`value / zero`:              "at character 7: division by zero",
		`value * price`:             "at character 9: price is missing",
		`value * unit`:              `unit is "KB", which is not a number`,
		`qty ? 1 : 0`:               "which is not true or false",
		`convert(value, qty, "B")`:  `"4" is not a unit`,
		`convert(value, unit, "s")`: "cannot convert data in KB to time in s",
		`value * 1e20`:              "more than 20 digits",
		`value * 1e30 * 1e30`:       "more than 35 digits",
	} {
		program, err := transform.Compile(source)
		require.NoError(t, err, source)
		_, err = program.Eval(sample)
		assert.ErrorContains(t, err, want, source)
	}
	program, err := transform.Compile("value * 2")
	require.NoError(t, err)
	_, err = program.Eval(&event.Event{})
	assert.ErrorContains(t, err, "value is missing")
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{`unit == "KB" ? value * 1e3 : a.b ?? 1`, `convert(round(value, 1), unit, "B") ** 2 % 7`, `qty in [1, 4] && !paid ? min(1, 2) : -1`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		program, err := transform.Compile(source)
		if err != nil {
			require.Equal(t, fault.Invalid, fault.KindOf(err))
			return
		}
		if result, err := program.Eval(sample); err == nil {
			require.LessOrEqual(t, result.IntegerDigits(), decimal.MaxValueDigits)
		}
	})
}

func BenchmarkEval(b *testing.B) {
	for name, source := range map[string]string{
		"scale": `value * 1000`, "condition": `unit == "KB" ? value * 1000 : value`,
		"convert": `convert(value, "Wh", "kWh")`, "convert from a field": `convert(value, unit, "B")`, "endless quotient": `value / 3600`,
	} {
		program, err := transform.Compile(source)
		require.NoError(b, err)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = program.Eval(sample)
			}
		})
	}
}
