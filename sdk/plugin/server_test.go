package plugin_test

import (
	"log"
	"slices"
	"testing"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

// The examples' `rollupd serve`, and examples/plugin built for it.
var (
	serverURL           string
	weightedAverageWasm []byte
)

func TestMain(m *testing.M) {
	s := new(scope)
	defer s.close()
	serverURL, weightedAverageWasm = harness.Embedded(s).Start().URL, harness.Plugin(s, "examples/plugin")
	m.Run()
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
