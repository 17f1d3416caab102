package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/rollupd/rollupd/internal/core/event"
)

// Version 1 of the interface. A module is a WASI reactor with three exports.
// Each takes nothing, calls reply, and returns the i32 0, or 1 if the reply is
// an error's text:
//
//	fold   replies with the state of the events that next steps through
//	merge  replies with states 0 and 1 merged
//	value  replies with state 0's value as "numerator/denominator", or with nothing
//
// It imports these from rollupd_v1, all over i32. field and state return the
// length, or -1 if there is nothing, and fill the buffer only if that fits:
//
//	next() more
//	field(path, pathLength, buffer, capacity) length
//	state(index, buffer, capacity) length
//	reply(data, length)
const (
	importsName = "rollupd_v1"
	exportFold  = "fold"
	exportMerge = "merge"
	exportValue = "value"
)

var exportNames = []string{exportFold, exportMerge, exportValue}

func checkExports(code wazero.CompiledModule) error {
	exports := code.ExportedFunctions()
	for _, name := range exportNames {
		f := exports[name]
		if f == nil || len(f.ParamTypes()) > 0 || !slices.Equal(f.ResultTypes(), []api.ValueType{api.ValueTypeI32}) {
			return fmt.Errorf("it does not export the function %s() i32", name)
		}
	}
	if exports["_start"] != nil {
		return errors.New("it is a command, not a library")
	}
	if code.ExportedMemories()["memory"] == nil {
		return errors.New("it does not export its memory")
	}
	return nil
}

// exchange is what one call into a module reads and writes.
type exchange struct {
	events []Input
	states [2][]byte
	reply  []byte
	// steps counts the calls of next, up to one past the last event.
	steps atomic.Int64
	// spent is the time of the call, in the watchdog's ticks.
	spent atomic.Int64
	// allowed is the most ticks for the call, or 0 for the limit of one step.
	allowed int64
	scratch []byte
}

type exchangeKey struct{}

// current returns the index of the event that the module is at, if it is at one.
func (x *exchange) current() (int, bool) {
	i := int(x.steps.Load()) - 1
	return i, i >= 0 && i < len(x.events)
}

func (x *exchange) field(path string) (text []byte, ok bool) {
	i, ok := x.current()
	if !ok {
		return nil, false
	}
	if in := x.events[i]; path == "value" && in.HasValue {
		x.scratch = in.Value.Append(x.scratch[:0])
	} else if v, _ := in.Event.Field(path); v.Kind != event.NullField {
		x.scratch = v.AppendKey(x.scratch[:0])
	} else {
		return nil, false
	}
	return x.scratch, true
}

// A panic in a host function becomes the error of the call into the module.
var errBadPointer = errors.New("it passed memory that it does not have")

func read(memory api.Memory, pointer, length uint64) []byte {
	data, ok := memory.Read(api.DecodeU32(pointer), api.DecodeU32(length))
	if !ok {
		panic(errBadPointer)
	}
	return data
}

func give(buffer, data []byte, ok bool) uint64 {
	if !ok {
		return api.EncodeI32(-1)
	}
	copy(buffer, data)
	return uint64(len(data))
}

func provideImports(ctx context.Context, runtime wazero.Runtime) error {
	builder := runtime.NewHostModuleBuilder(importsName)
	provide := func(name string, params, results int, f func(x *exchange, memory api.Memory, stack []uint64)) {
		i32 := []api.ValueType{api.ValueTypeI32}
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(func(ctx context.Context, guest api.Module, stack []uint64) {
			f(ctx.Value(exchangeKey{}).(*exchange), guest.Memory(), stack)
		}), slices.Repeat(i32, params), slices.Repeat(i32, results)).Export(name)
	}
	provide("next", 0, 1, func(x *exchange, _ api.Memory, stack []uint64) {
		stack[0] = 0
		if total := int64(len(x.events)); x.steps.Load() <= total && x.steps.Add(1) <= total {
			stack[0] = 1
		}
	})
	provide("field", 4, 1, func(x *exchange, memory api.Memory, stack []uint64) {
		text, ok := x.field(string(read(memory, stack[0], stack[1])))
		stack[0] = give(read(memory, stack[2], stack[3]), text, ok)
	})
	provide("state", 3, 1, func(x *exchange, memory api.Memory, stack []uint64) {
		index := api.DecodeU32(stack[0])
		stack[0] = give(read(memory, stack[1], stack[2]), x.states[index%2], index < 2)
	})
	provide("reply", 2, 0, func(x *exchange, memory api.Memory, stack []uint64) {
		data := read(memory, stack[0], stack[1])
		x.reply = bytes.Clone(data[:min(len(data), MaxStateBytes+1)])
	})
	_, err := builder.Instantiate(ctx)
	return err
}
