package cluster

import (
	"context"
	"crypto/rand"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
)

// held asks every node what its journals hold for a series. The marks that it returns
// cover all that was accepted before the call, and is not known to be counted.
func (c *Cluster) held(ctx context.Context, signCode string) ([]series.Mark, error) {
	id := rand.Text()
	c.whileNotBeating(func() { c.asks[id] = signCode })
	defer c.whileNotBeating(func() { delete(c.asks, id) })

	held, heard := c.Forwarder.Held(signCode), map[string]bool{c.Self.ID: true}
	var first map[string]beat
	var silent string
	err := pace.Until(ctx, func() (bool, error) {
		beats, err := c.listen(ctx)
		if err != nil {
			return false, err
		}
		if first == nil {
			first = beats
		}
		list, err := c.list(ctx, beats)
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

func (c *Cluster) whileNotBeating(change func()) {
	c.beating.Lock()
	defer c.beating.Unlock()
	change()
}
