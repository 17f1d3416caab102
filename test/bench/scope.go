package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/stretchr/testify/require"
)

// scope stands in for testing.T, so that the harness can start servers and
// stop them when a measurement ends.
type scope struct {
	cleanups []func()
	failed   bool
}

var errAbandoned = errors.New("the measurement failed")

// attempt runs measure and its cleanups, and reports whether all went well.
func attempt(measure func(*scope)) (ok bool) {
	t := &scope{}
	defer func() {
		if cause := recover(); cause != nil && cause != any(errAbandoned) {
			panic(cause)
		}
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		// The next measurement must not pay for this one's garbage.
		debug.FreeOSMemory()
		ok = !t.failed
	}()
	measure(t)
	return
}

// within runs measure on servers of its own.
func (t *scope) within(measure func(*scope)) {
	if !attempt(measure) {
		t.FailNow()
	}
}

func (t *scope) Helper()                         {}
func (t *scope) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }
func (t *scope) Failed() bool                    { return t.failed }
func (t *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *scope) Errorf(format string, args ...any) {
	t.failed = true
	t.Logf(format, args...)
}

func (t *scope) FailNow() {
	t.failed = true
	panic(errAbandoned)
}

func (t *scope) Skipf(format string, args ...any) {
	t.Logf(format, args...)
	t.FailNow()
}

func (t *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "rollupd-bench-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
