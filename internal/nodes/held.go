package nodes

import (
	"context"
	"crypto/rand"

	"github.com/rollupd/rollupd/internal/fault"
	"github.com/rollupd/rollupd/internal/pace"
	"github.com/rollupd/rollupd/internal/series"
)

// Held asks every node what its journals hold for a series. The marks that it returns
// cover all that was accepted before the call, and is not known to be counted.
func (r *Registry) Held(ctx context.Context, signCode string) ([]series.Mark, error) {
	id := rand.Text()
	r.whileNotBeating(func() { r.asks[id] = signCode })
	defer r.whileNotBeating(func() { delete(r.asks, id) })

	held, heard := r.Holds(signCode), map[string]bool{r.Self.ID: true}
	var first map[string]beat
	var silent string
	err := pace.Until(ctx, func() (bool, error) {
		beats, err := r.beat(ctx, "")
		if err != nil {
			return false, err
		}
		if first == nil {
			first = beats
		}
		list, err := r.list(ctx, beats)
		if err != nil {
			return false, err
		}
		silent = ""
		for _, node := range list {
			marks, answered := beats[node.ID].Answers[id]
			switch {
			case heard[node.ID]:
			case answered || beats[node.ID].follows(first[node.ID]) && node.Backlog == 0:
				held, heard[node.ID] = append(held, marks...), true
			case !Gone(node):
				silent = node.ID
			case MayHoldEvents(node):
				return false, fault.New(fault.Conflict, "node %s has %s, and its journal may hold events of series %q; "+
					"start it again with the same --data, or give them up with DELETE /v1/nodes/%[1]s", node.ID, node.State, signCode)
			}
		}
		return silent == "", nil
	})
	if ctx.Err() != nil && silent != "" {
		return nil, fault.New(fault.Conflict, "node %s has not said which events of series %q it holds; see /v1/status, and try again", silent, signCode)
	}
	return held, err
}

func (r *Registry) whileNotBeating(change func()) {
	r.beating.Lock()
	defer r.beating.Unlock()
	change()
}
