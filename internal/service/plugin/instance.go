package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// instance is one running copy of a module, for one call at a time.
type instance struct {
	module  api.Module
	exports map[string]api.Function
	stderr  firstBytes
}

// firstBytes keeps the start of what a module prints, where Go says why it died.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 200-len(*b))]...)
	return len(p), nil
}

// trapError means that an instance died and was thrown away.
type trapError struct{ error }

func (e trapError) Unwrap() error { return e.error }

func (in *instance) trap(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return trapError{cause}
	}
	said := string(in.stderr)
	if strings.Contains(said, "out of memory") {
		return trapError{fmt.Errorf("it needs more than %d MiB of memory", MaxMemoryBytes>>20)}
	}
	if said == "" {
		said = err.Error()
	}
	line, _, _ := strings.Cut(strings.TrimSpace(said), "\n")
	return trapError{fmt.Errorf("it crashed: %s", printable([]byte(line)))}
}

// printable makes a module's words fit for an error message.
func printable(text []byte) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(text[:min(len(text), 500)]), "\ufffd")), " ")
}

func (m *Module) acquire() (*instance, error) {
	select {
	case in := <-m.idle:
		return in, nil
	default:
	}
	in := &instance{exports: map[string]api.Function{}}
	ctx, stop := watch(&exchange{}, startTime)
	defer stop()
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize").WithStderr(&in.stderr)
	var err error
	if in.module, err = m.runtime.InstantiateModule(ctx, m.code, config); err != nil {
		return nil, fmt.Errorf("it does not start: %w", in.trap(ctx, err))
	}
	for _, name := range exportNames {
		in.exports[name] = in.module.ExportedFunction(name)
	}
	return in, nil
}

func (m *Module) release(in *instance, healthy bool) {
	if healthy && !in.module.IsClosed() {
		select {
		case m.idle <- in:
			return
		default:
		}
	}
	_ = in.module.Close(context.Background()) // it holds only memory
}

// call runs one export, and returns the reply.
func (m *Module) call(export string, x *exchange) ([]byte, error) {
	m.open.RLock()
	defer m.open.RUnlock()
	if m.closed {
		return nil, ErrClosed
	}
	in, err := m.acquire()
	if err != nil {
		return nil, err
	}
	in.stderr = in.stderr[:0]
	ctx, stop := watch(x, MaxStepTime)
	defer stop()
	var status [1]uint64
	err = in.exports[export].CallWithStack(ctx, status[:])
	// A context that ended just as the call did may yet close the instance.
	defer m.release(in, err == nil && ctx.Err() == nil)
	switch {
	case err != nil:
		return nil, in.trap(ctx, err)
	case api.DecodeI32(status[0]) != 0:
		return nil, errors.New(printable(x.reply))
	case len(x.reply) > MaxStateBytes:
		return nil, fmt.Errorf("its state has more than %d bytes", MaxStateBytes)
	}
	return x.reply, nil
}
