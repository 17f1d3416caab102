// Package plugin runs users' WebAssembly aggregators, with no files, network or
// real clock, and under limits of time and memory.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/rollupd/rollupd/internal/base/fault"
)

// The limits of size. Those of time are in watchdog.go.
const (
	MaxModuleBytes = 32 << 20
	MaxMemoryBytes = 128 << 20
	MaxStateBytes  = 64 << 10

	pageBytes = 64 << 10
)

// ErrClosed means that a module was used after Close. It is no fault of an event.
var ErrClosed = fault.New(fault.Unavailable, "the plug-in is being replaced or shut down; try again")

// Host owns the loaded modules.
type Host struct {
	modules sync.Map // *Module -> nil
}

// NewHost returns a host with no modules.
func NewHost() *Host { return &Host{} }

// Close closes every module.
func (h *Host) Close() {
	for m := range h.modules.Range {
		m.(*Module).Close()
	}
}

// Load compiles a module, which takes seconds, and tries each of its calls.
func (h *Host) Load(ctx context.Context, wasm []byte) (*Module, error) {
	if len(wasm) > MaxModuleBytes {
		return nil, fault.New(fault.TooLarge, "the plug-in has %d bytes; the limit is %d", len(wasm), MaxModuleBytes)
	}
	config := wazero.NewRuntimeConfig().
		WithMemoryLimitPages(MaxMemoryBytes / pageBytes).
		WithCloseOnContextDone(true).
		WithDebugInfoEnabled(false)
	m := &Module{host: h, runtime: wazero.NewRuntimeWithConfig(ctx, config), idle: make(chan *instance, runtime.GOMAXPROCS(0))}
	if err := m.prepare(ctx, wasm); err != nil {
		m.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fault.New(fault.Invalid, "the plug-in cannot be used: %w; build it against sdk/plugin with GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared", err)
	}
	h.modules.Store(m, nil)
	return m, nil
}

func (m *Module) prepare(ctx context.Context, wasm []byte) (err error) {
	if m.code, err = m.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), wasm); err != nil {
		return fmt.Errorf("it is not valid WebAssembly (%w)", err)
	}
	if err := checkExports(m.code); err != nil {
		return err
	}
	// With nothing granted, WASI has no files or sockets, and a fake clock.
	_, wasiErr := wasi_snapshot_preview1.Instantiate(ctx, m.runtime)
	if err := errors.Join(wasiErr, provideImports(ctx, m.runtime)); err != nil {
		return err
	}
	empty, err := m.call(exportFold, &exchange{})
	if err != nil {
		return err
	}
	if empty, err = m.call(exportMerge, &exchange{states: [2][]byte{empty, empty}}); err != nil {
		return err
	}
	_, _, err = m.Value(empty)
	return err
}
