package system_test

import (
	"errors"
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/reference"
)

var seed = flag.Uint64("seed", 1, "seed of the property test")

// everyDefinition has each logic type with and without groups.
func everyDefinition(r *rand.Rand) (all []reference.Definition) {
	zones := []string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu"}
	kinds := []reference.Definition{
		{LogicType: "unique", UniqueField: "user"},
		{LogicType: "avg", TransferFunction: "region == 'r0' ? value * weight : -value", Transform: func(v *big.Rat, fields map[string]any) *big.Rat {
			if fields["region"] == "r0" {
				return reference.Number(reference.Quotient(v.Mul(v, reference.Number(fmt.Sprint(fields["weight"])))))
			}
			return v.Neg(v)
		}},
	}
	for _, logic := range []string{"sum", "count", "min", "max", "avg", "first", "last", "product", "increase", "unique", "p50", "p90", "p95", "p99", reference.WeightedAverage} {
		kinds = append(kinds, reference.Definition{LogicType: logic})
	}
	for _, def := range kinds {
		for _, def.GroupBy = range [][]string{nil, {"plan", "region"}} {
			def.Timezone, def.TimeShift = zones[r.IntN(len(zones))], []string{"", "", "-10m"}[r.IntN(3)]
			all = append(all, def)
		}
	}
	return all
}

func TestEveryLogicTypeMatchesTheReferenceFold(t *testing.T) {
	harness.Each(t, func(t *testing.T, s *harness.Stores) {
		r := rand.New(rand.NewPCG(*seed, 0))
		n := s.Start()
		n.UploadWeightedAverage()
		type subject struct {
			reference.Generator
			reference.Ledger
			sent []client.Event
		}
		var subjects []*subject
		for i, def := range everyDefinition(r) {
			signCode := fmt.Sprintf("%d %s in %s by %v", i, def.LogicType, def.Timezone, def.GroupBy)
			n.Define(signCode, def.JSON())
			subjects = append(subjects, &subject{Generator: reference.Generator{SignCode: signCode, Definition: def, Random: r}})
		}

		revision := uint64(0)
		for round := range 3 {
			var events []client.Event
			for _, sub := range subjects {
				before := len(sub.sent)
				for range 50 {
					sub.sent = append(sub.sent, sub.Next())
				}
				for range 5 * round {
					revision++
					sub.sent = append(sub.sent, sub.Revise(sub.sent[r.IntN(len(sub.sent))], revision))
				}
				sub.Add(sub.sent[before:]...)
				events = append(events, sub.sent[before:]...)
				for range 15 {
					events = append(events, sub.sent[r.IntN(len(sub.sent))])
				}
			}
			r.Shuffle(len(events), reflect.Swapper(events))
			for len(events) > 0 {
				size := min(len(events), 1+r.IntN([]int{3, 40, 600}[r.IntN(3)]))
				_, err := n.Client.Ingest(t.Context(), events[:size], client.IngestOptions{Wait: r.IntN(2) == 0})
				if rejected, ok := errors.AsType[*client.RejectedError](err); ok {
					for _, r := range rejected.Rejected {
						require.Contains(t, r.Error, "has been voided", "only the revision of a voided id may be rejected")
					}
				} else {
					require.NoError(t, err)
				}
				events = events[size:]
			}
			n.AwaitCounted()

			for _, sub := range subjects {
				counted := sub.Events()
				// The extremes are the hard ones to take back.
				byValue := func(a, b client.Event) int { return reference.Number(a.Value).Cmp(reference.Number(b.Value)) }
				ids := []string{slices.MaxFunc(counted, byValue).MessageID, counted[0].MessageID, counted[r.IntN(len(counted))].MessageID}[:3*min(round, 1)]
				if len(ids) > 0 {
					n.Void(sub.SignCode, ids...)
					sub.Void(ids...)
				}
				// Straight away, while part of it is not yet saved.
				n.VerifyQueries(sub.SignCode, sub.Definition, &sub.Ledger)
			}
			if round == 1 {
				loseRedis(n)
			}
		}
		n.AwaitDrained()
		for _, sub := range subjects {
			n.Verify(sub.SignCode, sub.Definition, &sub.Ledger)
		}
		n.RequireCleanAudit()
	})
}
