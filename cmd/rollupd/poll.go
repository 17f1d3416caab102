package main

import (
	"context"
	"time"
)

// poll calls check five times a second until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
