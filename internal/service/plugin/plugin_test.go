package plugin_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/decimal"
	"github.com/rollupd/rollupd/internal/core/event"
	"github.com/rollupd/rollupd/internal/service/plugin"
	"github.com/rollupd/rollupd/internal/service/plugin/plugintest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func load(t testing.TB, pkg string) *plugin.Module {
	host := plugin.NewHost()
	t.Cleanup(host.Close)
	m, err := host.Load(context.Background(), plugintest.Build(t, pkg))
	require.NoError(t, err)
	return m
}

func input(value, fields string) plugin.Input {
	e := &event.Event{ID: []byte("m1"), Time: event.TimeOfMillis(1728658311693), Fields: []byte(fields)}
	return plugin.Input{Event: e, Value: decimal.MustParse(value), HasValue: true}
}

// fold returns the value of the events, and the errors of those that failed.
func fold(t *testing.T, m *plugin.Module, events ...plugin.Input) (string, map[int]error) {
	t.Helper()
	state, failed, err := m.Fold(events)
	require.NoError(t, err)
	value, ok, err := m.Value(state)
	require.NoError(t, err)
	if !ok {
		return "none", failed
	}
	return value.String(), failed
}

func TestWeightedAverage(t *testing.T) {
	m := load(t, plugintest.WeightedAverage)
	events := []plugin.Input{input("0.1", `{"weight":1}`), input("0.2", `{"weight":"1.5"}`), input("0.6", `{"weight":5e-1}`)}

	t.Run("is exact however the events are split", func(t *testing.T) {
		var group sync.WaitGroup
		for cut := range len(events) + 1 {
			group.Go(func() {
				a, _, errA := m.Fold(events[:cut])
				b, _, errB := m.Fold(events[cut:])
				merged, errMerge := m.Merge(b, a)
				value, _, err := m.Value(merged)
				assert.Equal(t, []error{nil, nil, nil, nil}, []error{errA, errB, errMerge, err})
				assert.Equal(t, "0.233333333333333333333333333333", value.String())
			})
		}
		group.Wait()
	})
	t.Run("has no value without weight", func(t *testing.T) {
		value, failed := fold(t, m, input("5", `{"weight":0}`), input("5", `{}`), input("5", `{"weight":"1/2"}`))
		assert.Equal(t, "none", value)
		require.Len(t, failed, 2)
		assert.EqualError(t, failed[1], "plug-in: weight is missing")
		assert.ErrorContains(t, failed[2], `"1/2", which is not a number`)
	})
	t.Run("refuses a foreign state", func(t *testing.T) {
		_, _, err := m.Value([]byte("nonsense"))
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	})
	t.Run("blames no event once closed", func(t *testing.T) {
		m.Close()
		_, failed, err := m.Fold(events)
		require.ErrorIs(t, err, plugin.ErrClosed)
		assert.Empty(t, failed)
	})
}

func TestUnrulyPlugin(t *testing.T) {
	m := load(t, plugintest.Unruly)
	doing := func(what string) plugin.Input { return input("100", fmt.Sprintf(`{"do":%q}`, what)) }

	for what, want := range map[string]string{
		"fail":  "told to fail",
		"panic": "panic: told to panic",
		"exit":  "it crashed",
		"spin":  "ran for more than 1s",
		"hoard": "more than 128 MiB",
		"look":  "files=false variables=0 year=2022",
	} {
		t.Run(what+" spoils one event", func(t *testing.T) {
			value, failed := fold(t, m, input("1", ""), input("2", ""), doing(what), input("4", ""))
			assert.Equal(t, "7", value)
			require.Len(t, failed, 1)
			assert.ErrorContains(t, failed[2], want)
		})
	}
	t.Run("failures at the ends and side by side", func(t *testing.T) {
		value, failed := fold(t, m, doing("fail"), doing("exit"), input("1", ""), doing("fail"), doing("fail"), input("2", ""), doing("panic"))
		assert.Equal(t, "3", value)
		assert.Len(t, failed, 5)
	})
	t.Run("sees long and nested fields", func(t *testing.T) {
		_, failed := fold(t, m, input("1", `{"do":"echo","a":{"b":"`+strings.Repeat("x", 5000)+`"}}`))
		assert.EqualError(t, failed[0], "plug-in: m1 5000 2024-10-11T14:51:51.693Z")
	})
	t.Run("a state past the limit is refused", func(t *testing.T) {
		_, failed := fold(t, m, doing("bloat"))
		assert.ErrorContains(t, failed[0], "more than 65536 bytes")
	})
	t.Run("a value past the limit is refused", func(t *testing.T) {
		_, _, err := m.Value([]byte("1" + strings.Repeat("0", 35)))
		assert.ErrorContains(t, err, "more than 35 digits")
	})
	for _, what := range []string{"spin", "exit"} {
		t.Run("a batch is given up if all "+what, func(t *testing.T) {
			value, failed := fold(t, m, slices.Repeat([]plugin.Input{doing(what)}, 200)...)
			assert.Equal(t, "0", value)
			assert.Len(t, failed, 200)
			assert.ErrorContains(t, failed[199], "not tried")
		})
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	host := plugin.NewHost()
	defer host.Close()
	for wasm, want := range map[string]string{
		"package main":                               "not valid WebAssembly",
		"\x00asm\x01\x00\x00\x00":                    "does not export the function fold",
		strings.Repeat("x", plugin.MaxModuleBytes+1): "the limit is",
	} {
		_, err := host.Load(t.Context(), []byte(wasm))
		assert.ErrorContains(t, err, want)
		assert.NotEqual(t, fault.Internal, fault.KindOf(err))
	}
}

func BenchmarkFold(b *testing.B) {
	m := load(b, plugintest.WeightedAverage)
	events := slices.Repeat([]plugin.Input{input("12.34", `{"weight":3}`)}, 1000)
	for b.Loop() {
		_, failed, err := m.Fold(events)
		require.NoError(b, err)
		require.Empty(b, failed)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
}
