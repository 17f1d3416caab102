package transform

import (
	"math/big"
	"slices"
	"strings"
	"sync"

	"github.com/rollupd/rollupd/internal/core/decimal"
)

// unitSizes gives each unit's exact size in one unit of its kind. Letter case
// matters, since mW and MW, or Mb and MB, are different sizes.
var unitSizes = map[string]map[string]string{
	"data": {
		"bit": "1/8", "kbit": "125", "Mbit": "125e3", "Gbit": "125e6", "Tbit": "125e9",
		"B byte bytes": "1", "kB KB": "1e3", "MB": "1e6", "GB": "1e9", "TB": "1e12", "PB": "1e15",
		"KiB": "0x1p10", "MiB": "0x1p20", "GiB": "0x1p30", "TiB": "0x1p40", "PiB": "0x1p50",
	},
	"time": {
		"ns": "1e-9", "us µs μs": "1e-6", "ms": "1e-3", "s": "1", "min": "60", "h": "3600", "d": "86400", "wk": "604800",
	},
	"energy": {
		"J": "1", "kJ": "1e3", "MJ": "1e6", "GJ": "1e9",
		"mWh": "3.6", "Wh": "3600", "kWh": "3.6e6", "MWh": "3.6e9", "GWh": "3.6e12", "TWh": "3.6e15",
		"cal": "4.184", "kcal": "4184", "BTU Btu": "1055.05585262", "therm": "105505585.262",
	},
	"mass": {
		"ug µg μg": "1e-6", "mg": "1e-3", "g": "1", "kg": "1e3", "t": "1e6", "oz": "28.349523125", "lb": "453.59237",
	},
	"length": {
		"mm": "1e-3", "cm": "1e-2", "m": "1", "km": "1e3",
		"in": "0.0254", "ft": "0.3048", "yd": "0.9144", "mi": "1609.344", "nmi": "1852",
	},
	"volume": {
		"mL ml": "1e-3", "cL cl": "1e-2", "L l": "1", "hL hl": "100", "m3 m³": "1e3",
		"floz": "0.0295735295625", "gal": "3.785411784", "impgal": "4.54609", "ft3 ft³": "28.316846592",
	},
	"temperature": {"K": "1", "C °C": "1", "F °F": "5/9"},
}

// unitZeros says how many of its own degrees a scale starts above absolute zero.
var unitZeros = map[string]string{"C °C": "273.15", "F °F": "459.67"}

type unit struct {
	name, measures string
	size, zero     big.Rat
}

var units = func() map[string]*unit {
	byName := map[string]*unit{}
	for measures, sizes := range unitSizes {
		for names, size := range sizes {
			for name := range strings.FieldsSeq(names) {
				u := &unit{name: name, measures: measures}
				u.size.SetString(size)
				if zero, ok := unitZeros[names]; ok {
					u.zero.SetString(zero)
				}
				byName[name] = u
			}
		}
	}
	return byName
}()

func unitHint(name string) string {
	var similar []string
	for known := range units {
		if strings.EqualFold(known, name) {
			similar = append(similar, known)
		}
	}
	if len(similar) == 0 {
		return "use one such as MB, GiB, ms, h, kWh, kg, km, L or C"
	}
	slices.Sort(similar)
	return "letter case matters, as in " + strings.Join(similar, " or ")
}

// conversion is (x*factor + offset) / divisor in whole numbers. Dividing last
// keeps a result exact whenever it can be, as for 90 minutes in hours.
type conversion struct {
	factor, offset, divisor decimal.Decimal
}

var conversions sync.Map // [2]*unit -> *conversion

func conversionOf(from, to *unit) *conversion {
	if known, ok := conversions.Load([2]*unit{from, to}); ok {
		return known.(*conversion)
	}
	ratio := new(big.Rat).Quo(&from.size, &to.size)
	offset := new(big.Rat).Mul(&from.zero, ratio)
	offset.Sub(offset, &to.zero)
	product := func(a, b *big.Int) decimal.Decimal { return decimal.MustParse(new(big.Int).Mul(a, b).String()) }
	c := &conversion{
		factor:  product(ratio.Num(), offset.Denom()),
		offset:  product(offset.Num(), ratio.Denom()),
		divisor: product(ratio.Denom(), offset.Denom()),
	}
	conversions.Store([2]*unit{from, to}, c)
	return c
}

func (c *conversion) apply(x decimal.Decimal) decimal.Decimal {
	result, _ := x.Mul(c.factor).Add(c.offset).Div(c.divisor) // a denominator is never 0
	return result
}
