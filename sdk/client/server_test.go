package client_test

import (
	"log"
	"slices"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// startRollupd runs `rollupd serve` on empty embedded stores, and returns its client.
func startRollupd() (c *client.Client, stop func()) {
	s := new(scope)
	return harness.Embedded(s).Start().Client, s.close
}

// scope is what the harness needs of a test, where there is none. A failure panics.
type scope struct{ cleanups []func() }

func (*scope) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (*scope) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (*scope) Skipf(format string, args ...any)  { log.Panicf(format, args...) }
func (*scope) FailNow()                          { panic("the examples' server failed") }
func (*scope) Failed() bool                      { return false }
func (*scope) Helper()                           {}
func (s *scope) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }

func (s *scope) TempDir() string { return testenv.SharedDir(s) }

func (s *scope) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
