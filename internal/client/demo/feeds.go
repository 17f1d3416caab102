package demo

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/rollupd/rollupd/sdk/wire"
)

// feeds are the demo's series. Their rates keep the history near 40,000
// events, which the embedded store counts in a moment.
var feeds = []feed{
	{
		signCode: "demo.orders",
		definition: wire.SeriesPatch{
			Title: new("Orders"), Unit: new("EUR"), Timezone: new("Europe/Berlin"),
			GroupBy: &[]string{"country", "channel"},
		},
		perHour: func(at time.Time) float64 { return 6 * activity(at, 14) },
		measure: func(_ time.Time, r *rand.Rand) (string, map[string]any) {
			return fixed(48*math.Exp(0.5*r.NormFloat64()), 2), map[string]any{
				"country": pick(r, "Germany", "France", "Netherlands", "Spain", "Italy", "Poland", "Sweden", "Austria"),
				"channel": pick(r, "web", "app", "shop"),
			}
		},
	},
	{
		signCode: "demo.temperature",
		definition: wire.SeriesPatch{
			Title: new("温室の気温"), Unit: new("°C"), Timezone: new("Asia/Tokyo"), LogicType: new("avg"),
		},
		sensor: true,
		measure: func(at time.Time, r *rand.Rand) (string, map[string]any) {
			weather := 3*wave(at, year, 210*day) + 1.4*wave(at, 9*day, 0) + 0.7*wave(at, 3.7*day, 0)
			return fixed(21+weather+3.5*wave(at, day, 5)+0.3*r.NormFloat64(), 1), nil
		},
	},
	{
		signCode: "demo.electricity",
		definition: wire.SeriesPatch{
			Title: new("Office electricity"), Unit: new("kWh"), Timezone: new("America/Denver"), LogicType: new("increase"),
		},
		sensor: true,
		measure: func(at time.Time, _ *rand.Rand) (string, map[string]any) {
			// The meter integrates a load of 40 kW plus waves that add up to less, so it never falls.
			energy := func(kW, period, peak float64) float64 {
				return kW * period / (2 * math.Pi) * wave(at, period, peak+period/4)
			}
			return fixed(40*hours(at)+energy(19, day, 20)+energy(10, week, 2.8*day)+energy(5, 17*day, 0), 2), nil
		},
	},
	{
		signCode: "demo.customers",
		definition: wire.SeriesPatch{
			Title: new("Active customers"), Timezone: new("America/New_York"), LogicType: new("unique"),
			UniqueField: new("customer"), GroupBy: &[]string{"plan"},
		},
		perHour: func(at time.Time) float64 { return 3 * activity(at, 18) },
		measure: func(_ time.Time, r *rand.Rand) (string, map[string]any) {
			customer := int(90 * r.ExpFloat64())
			plans := []string{"free", "team", "free", "business", "free", "team"}
			return "1", map[string]any{"customer": "c" + strconv.Itoa(1000+customer), "plan": plans[customer%len(plans)]}
		},
	},
	{
		signCode: "demo.latency",
		definition: wire.SeriesPatch{
			Title: new("API latency"), Unit: new("ms"), Timezone: new("UTC"), LogicType: new("p95"),
			GroupBy: &[]string{"route"},
		},
		perHour: func(time.Time) float64 { return 3 },
		sensor:  true,
		measure: func(at time.Time, r *rand.Rand) (string, map[string]any) {
			route := pick(r, "/search", "/cart", "/checkout")
			usual := map[string]float64{"/search": 80, "/cart": 35, "/checkout": 140}[route]
			return fixed(usual*(0.8+0.2*activity(at, 15))*math.Exp(0.25*r.NormFloat64()), 0), map[string]any{"route": route}
		},
	},
	{
		signCode: "demo.egress",
		definition: wire.SeriesPatch{
			Title: new("Data served"), Unit: new("GB"), Timezone: new("Asia/Kolkata"),
			TransferFunction: new(`unit == "MB" ? value / 1000 : value`),
		},
		measure: func(at time.Time, r *rand.Rand) (string, map[string]any) {
			gigabytes := 3 * activity(at, 15) * (0.85 + 0.3*r.Float64())
			if gigabytes < 1 {
				return fixed(1000*gigabytes, 0), map[string]any{"unit": "MB"}
			}
			return fixed(gigabytes, 2), map[string]any{"unit": "GB"}
		},
	},
}
