package reference

import (
	"math/big"
	"strings"
)

// Number parses a decimal that the test itself wrote.
func Number(text string) *big.Rat {
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		panic("not a number: " + text)
	}
	return n
}

// Exact writes n with up to 30 decimals, and no trailing zeros.
func Exact(n *big.Rat) string { return round(n, 30) }

// Quotient writes the result of a division or a product, to 34 significant
// digits, at most 30 of them decimals.
func Quotient(n *big.Rat) string {
	whole := new(big.Int).Quo(n.Num(), n.Denom())
	return round(n, min(30, 34-len(whole.Abs(whole).String())))
}

// round rounds half to even.
func round(n *big.Rat, decimals int) string {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	floor, rest := new(big.Int).DivMod(new(big.Int).Mul(n.Num(), unit), n.Denom(), new(big.Int))
	if side := rest.Lsh(rest, 1).Cmp(n.Denom()); side > 0 || side == 0 && floor.Bit(0) == 1 {
		floor.Add(floor, big.NewInt(1))
	}
	text := new(big.Rat).SetFrac(floor, unit).FloatString(decimals + 1)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
