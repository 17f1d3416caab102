package main

import (
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/rollupd/rollupd/internal/base/durable"
)

// lockDataDir creates a data folder if need be, and keeps other processes out
// of it until the lock is closed. The system frees the lock of a killed process.
func lockDataDir(dir string) (*flock.Flock, error) {
	if err := durable.MakeDir(dir); err != nil {
		return nil, fmt.Errorf("cannot use --data: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock --data: %w", err)
	}
	if !held {
		return nil, fmt.Errorf("the data folder %s is in use by another rollupd: stop that one, or give each its own --data", dir)
	}
	return lock, nil
}
