// This plug-in averages the events' values, weighted by their field "weight".
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o weighted.wasm ./examples/plugin
//	curl -X PUT --data-binary @weighted.wasm http://127.0.0.1:8080/v1/plugins/weighted
package main

import (
	"errors"
	"math/big"
	"strings"

	"github.com/rollupd/rollupd/sdk/plugin"
)

func init() { plugin.Register[weightedAverage]() }

func main() {}

// weightedAverage keeps both sums, because averages cannot be merged.
type weightedAverage struct {
	weighted, weights big.Int
}

func (a *weightedAverage) Add(e plugin.Event) error {
	value, err := e.Scaled("value")
	if err != nil {
		return err
	}
	weight, err := e.Scaled("weight")
	if err != nil {
		return err
	}
	a.weighted.Add(&a.weighted, value.Mul(value, weight))
	a.weights.Add(&a.weights, weight)
	return nil
}

func (a *weightedAverage) Merge(other *weightedAverage) {
	a.weighted.Add(&a.weighted, &other.weighted)
	a.weights.Add(&a.weights, &other.weights)
}

func (a *weightedAverage) Value() *big.Rat {
	if a.weights.Sign() == 0 {
		return nil
	}
	// A product of two scaled numbers holds the scale twice.
	return new(big.Rat).SetFrac(&a.weighted, new(big.Int).Mul(&a.weights, plugin.Scale()))
}

func (a *weightedAverage) MarshalBinary() ([]byte, error) {
	return []byte(a.weighted.String() + " " + a.weights.String()), nil
}

func (a *weightedAverage) UnmarshalBinary(data []byte) error {
	weighted, weights, _ := strings.Cut(string(data), " ")
	return errors.Join(a.weighted.UnmarshalText([]byte(weighted)), a.weights.UnmarshalText([]byte(weights)))
}
