// Package pull turns a walk that can fail into something to take items from, so that
// several walks can be merged.
package pull

import (
	"errors"
	"iter"
)

// Cursor stands at one item of a walk. The zero value is at the end of one.
type Cursor[T any] struct {
	// Item is there if More says so. Otherwise Err says how the walk ended.
	Item T
	More bool
	Err  error

	next func() (T, bool)
	stop func()
}

var errStopped = errors.New("the walk is not needed any more")

// Start goes to the first item. The caller ends with Stop.
func (c *Cursor[T]) Start(walk func(visit func(T) error) error) {
	c.next, c.stop = iter.Pull(func(yield func(T) bool) {
		c.Err = walk(func(item T) error {
			if !yield(item) {
				return errStopped
			}
			return nil
		})
	})
	c.Advance()
}

// Advance goes to the next item.
func (c *Cursor[T]) Advance() { c.Item, c.More = c.next() }

// Stop ends the walk.
func (c *Cursor[T]) Stop() {
	if c.stop != nil {
		c.stop()
	}
}
