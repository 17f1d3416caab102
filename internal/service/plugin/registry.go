package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/singleflight"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/core/stats"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
	"github.com/rollupd/rollupd/sdk/wire"
)

// A compressed module must fit a 16 MiB statement in which every byte may be escaped.
const maxCompressedBytes = 7 << 20

var pluginName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Registry stores plug-ins, and holds those that this node has used, by hash.
type Registry struct {
	db   *sqldb.DB
	host *Host
	// Compiling takes seconds, so each module is compiled once and under no lock.
	compiling singleflight.Group
	loaded    sync.Map
}

// NewRegistry returns a registry, which the caller closes.
func NewRegistry(db *sqldb.DB) *Registry { return &Registry{db: db, host: NewHost()} }

// Close frees the plug-ins.
func (r *Registry) Close() { r.host.Close() }

// Aggregator returns the module with a hash.
func (r *Registry) Aggregator(ctx context.Context, hash string) (stats.Aggregator, error) {
	return r.load(ctx, hash, func() ([]byte, error) {
		compressed, err := sqlstore.PluginModule(ctx, r.db, hash)
		if err != nil {
			return nil, err
		}
		wasm, err := zstd.DecodeTo(nil, compressed)
		if err != nil || hashOf(wasm) != hash {
			return nil, fmt.Errorf("plug-in module %s is missing or damaged in SQL", hash)
		}
		return wasm, nil
	})
}

func (r *Registry) load(ctx context.Context, hash string, source func() ([]byte, error)) (stats.Aggregator, error) {
	loaded, err, _ := r.compiling.Do(hash, func() (any, error) {
		if known, found := r.loaded.Load(hash); found {
			return known, nil
		}
		wasm, err := source()
		if err != nil {
			return nil, err
		}
		module, err := r.host.Load(context.WithoutCancel(ctx), wasm)
		if err != nil {
			return nil, err
		}
		r.loaded.Store(hash, aggregator{module})
		return aggregator{module}, nil
	})
	found, _ := loaded.(stats.Aggregator)
	return found, err
}

func hashOf(wasm []byte) string {
	sum := sha256.Sum256(wasm)
	return hex.EncodeToString(sum[:])
}

type aggregator struct{ *Module }

func (a aggregator) Fold(samples []*stats.Sample) ([]byte, map[int]error, error) {
	inputs := make([]Input, len(samples))
	for i, s := range samples {
		inputs[i] = Input{Event: s.Event, Value: s.Value, HasValue: s.HasValue}
	}
	return a.Module.Fold(inputs)
}

// Put checks and stores a module under a name.
func (r *Registry) Put(ctx context.Context, name string, wasm []byte) (wire.Plugin, error) {
	if !pluginName.MatchString(name) {
		return wire.Plugin{}, fault.Field("name", "%.80q is not 1 to 64 letters, digits, dots, dashes and underscores", name)
	}
	compressed := zstd.EncodeTo(nil, wasm)
	if len(compressed) > maxCompressedBytes {
		return wire.Plugin{}, fault.New(fault.TooLarge, "the module compresses to %d bytes, and the limit is %d", len(compressed), maxCompressedBytes)
	}
	hash := hashOf(wasm)
	if _, err := r.load(ctx, hash, func() ([]byte, error) { return wasm, nil }); err != nil {
		return wire.Plugin{}, err
	}
	p := wire.Plugin{Name: name, SHA256: hash, Bytes: len(wasm), UploadedAt: time.Now().UTC().Truncate(time.Millisecond)}
	return p, r.db.Write(ctx, func(tx *sqldb.Tx) error { return sqlstore.SavePlugin(ctx, tx, p, compressed) })
}

// List lists the plug-ins.
func (r *Registry) List(ctx context.Context) (wire.PluginList, error) {
	plugins, err := sqlstore.Plugins(ctx, r.db)
	return wire.PluginList{Plugins: plugins}, err
}

// Delete removes a name. The series that use its module go on doing so.
func (r *Registry) Delete(ctx context.Context, name string) error {
	found, err := sqlstore.DeletePlugin(ctx, r.db, name)
	if !found && err == nil {
		return fault.New(fault.NotFound, "there is no plug-in %.80q", name)
	}
	return err
}

// ModuleFor returns the hash of the module that a logicType names now, or ""
// for a built-in one.
func (r *Registry) ModuleFor(ctx context.Context, logicType string) (string, error) {
	name, isPlugin := strings.CutPrefix(logicType, series.PluginPrefix)
	if !isPlugin {
		return "", nil
	}
	plugins, err := sqlstore.Plugins(ctx, r.db)
	if err != nil {
		return "", err
	}
	for _, p := range plugins {
		if p.Name == name {
			return p.SHA256, nil
		}
	}
	return "", fault.Field("logicType", "there is no plug-in %.80q; upload it first with PUT /v1/plugins/NAME", name)
}
