// Package relay moves the parcels that nodes have left in SQL to the streams of a
// Redis: the real one, or an embedded one that stands in for it.
//
// A parcel stays in SQL until its series' mark there covers it, and a worker skips what
// a mark covers. So a relay keeps nothing that matters, and two only waste effort.
package relay

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rollupd/rollupd/internal/base/outage"
	"github.com/rollupd/rollupd/internal/base/pace"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/pipeline/checkpoint"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/internal/store/sql/sqlstore"
)

const (
	// flyingBytes bounds what the streams hold of the parcels, beyond one for each series.
	flyingBytes = 32 << 20
	// So much is read from SQL at once.
	tripBytes   = 4 << 20
	tripParcels = 256
	// An entry that is not saved after this long is looked for in its stream, and one
	// that was refused is tried again.
	stalled = 2 * time.Second
)

var (
	busyRest = pace.Rule{Times: 3, Least: 40 * time.Millisecond, Most: time.Second}
	idleRest = pace.Rule{Times: 10, Least: time.Second, Most: 10 * time.Second}
)

// Config is what a relay needs.
type Config struct {
	*checkpoint.Stores
	Troubles *outage.Troubles
	// Added is told of each entry that reaches a stream.
	Added func(signCode string)
}

// Relay serves one Redis, from one goroutine.
type Relay struct {
	Config
	// flights has the parcels that are in a stream.
	flights map[sqlstore.Parcel]flight
	// refusals has the series whose streams have just refused a parcel.
	refusals map[string]refusal
	// troubled has the series that the status names.
	troubled map[string]bool
}

type flight struct {
	entry     series.StreamID
	checkedAt time.Time
}

type refusal struct {
	at    time.Time
	cause error
}

// New returns a relay.
func New(config Config) *Relay {
	return &Relay{Config: config, flights: map[sqlstore.Parcel]flight{}, refusals: map[string]refusal{}, troubled: map[string]bool{}}
}

// Run relays until ctx ends, whenever turn says that it is this node's. busy means that
// more parcels are to be expected.
func (r *Relay) Run(ctx context.Context, turn func() (mine, busy bool)) {
	var idleUntil time.Time
	for rest := busyRest.Least; pace.Sleep(ctx, rest); {
		started := time.Now()
		mine, busy := turn()
		if !mine {
			r.noteTroubles(ctx, nil)
		} else if busy || started.After(idleUntil) {
			r.round(ctx, true)
			idleUntil = time.Now().Add(idleRest.After(time.Since(started)))
		}
		rest = idleRest.Least / 2
		if busy {
			rest = busyRest.After(time.Since(started))
		}
	}
}

// round deletes the parcels that are saved, and returns how many those are. With feed,
// it adds those that the streams lack.
func (r *Relay) round(ctx context.Context, feed bool) (saved int) {
	troubles := map[string]error{}
	open, saved, err := r.survey(ctx, troubles)
	if err == nil && len(open) > 0 && feed {
		err = r.feed(ctx, open, troubles)
	}
	r.Troubles.Note(ctx, "relay events from SQL", "", err)
	if err == nil {
		r.noteTroubles(ctx, troubles)
	}
	return saved
}

func (r *Relay) noteTroubles(ctx context.Context, troubles map[string]error) {
	for signCode := range troubles {
		r.troubled[signCode] = true
	}
	for signCode := range r.troubled {
		r.Troubles.Note(ctx, "relay the events of", signCode, troubles[signCode])
		if troubles[signCode] == nil {
			delete(r.troubled, signCode)
		}
	}
}

// survey returns the parcels that can be counted, oldest first, and deletes those that
// are saved.
func (r *Relay) survey(ctx context.Context, troubles map[string]error) (open []sqlstore.Parcel, saved int, _ error) {
	parcels, err := sqlstore.Parcels(ctx, r.DB)
	if err != nil {
		return nil, 0, err
	}
	named := map[string]bool{}
	for _, p := range parcels {
		named[p.SignCode] = true
	}
	signCodes := slices.Collect(maps.Keys(named))
	rows, err := sqlstore.ReadSeries(ctx, r.DB, signCodes)
	if err != nil {
		return nil, 0, err
	}
	halts, err := sqlstore.Halts(ctx, r.DB, signCodes)
	if err != nil {
		return nil, 0, err
	}
	type origin struct {
		signCode string
		journal  uint64
	}
	var covered []int64
	reach, flights := map[origin]uint64{}, map[sqlstore.Parcel]flight{}
	for _, p := range parcels {
		var mark uint64
		if row := rows[p.SignCode]; row != nil && row.Err == nil {
			mark = row.Tally.Mark(p.Journal).Pos
		}
		switch from := (origin{p.SignCode, p.Journal}); {
		case p.Last <= mark:
			covered = append(covered, p.ID)
		case halts[p.SignCode] != "":
			if r.StandIn { // otherwise Redis says so
				troubles[p.SignCode] = errors.New("it is halted: " + halts[p.SignCode])
			}
		// After a gap the mark would not move, and the parcel would be counted for ever.
		case p.Previous <= max(mark, reach[from]):
			open, reach[from] = append(open, p), max(reach[from], p.Last)
			if f, flying := r.flights[p]; flying {
				flights[p] = f
			}
		}
	}
	r.flights = flights
	return open, len(covered), sqlstore.DeleteParcels(ctx, r.DB, covered)
}

func (r *Relay) feed(ctx context.Context, open []sqlstore.Parcel, troubles map[string]error) error {
	if err := r.RequirePaired(ctx); err != nil {
		return err
	}
	if err := r.forgetLost(ctx, open); err != nil {
		return err
	}
	maps.DeleteFunc(r.refusals, func(_ string, last refusal) bool { return r.Now().Sub(last.at) >= stalled })
	room, served := flyingBytes, map[string]bool{}
	for p := range r.flights {
		room, served[p.SignCode] = room-p.Bytes, true
	}
	var trip []sqlstore.Parcel
	var bytes int
	for _, p := range open {
		if last, refused := r.refusals[p.SignCode]; refused {
			troubles[p.SignCode] = last.cause
			continue
		}
		if _, flying := r.flights[p]; flying || room <= 0 && served[p.SignCode] || room <= -flyingBytes {
			continue
		}
		trip, bytes, room, served[p.SignCode] = append(trip, p), bytes+p.Bytes, room-p.Bytes, true
		if bytes < tripBytes && len(trip) < tripParcels {
			continue
		}
		if err := r.add(ctx, trip, troubles); err != nil {
			return err
		}
		trip, bytes = nil, 0
	}
	return r.add(ctx, trip, troubles)
}

func (r *Relay) add(ctx context.Context, trip []sqlstore.Parcel, troubles map[string]error) error {
	ids := make([]int64, len(trip))
	for i, p := range trip {
		ids[i] = p.ID
	}
	data, err := sqlstore.ParcelData(ctx, r.DB, ids)
	trip = slices.DeleteFunc(trip, func(p sqlstore.Parcel) bool { return data[p.ID] == nil })
	if err != nil || len(trip) == 0 {
		return err
	}
	additions := make([]redis.Addition, len(trip))
	for i, p := range trip {
		additions[i] = redis.Addition{SignCode: p.SignCode, Entry: data[p.ID]}
	}
	r.Scripts.Add(ctx, additions)
	for i, a := range additions {
		if a.Err != nil {
			troubles[a.SignCode] = r.Scripts.ExplainAdd(a)
			r.refusals[a.SignCode] = refusal{r.Now(), troubles[a.SignCode]}
			continue
		}
		r.flights[trip[i]] = flight{entry: a.ID, checkedAt: r.Now()}
		r.Added(a.SignCode)
	}
	return nil
}

// forgetLost drops the stalled flights that are neither counted nor waiting to be, so
// that they are added again.
func (r *Relay) forgetLost(ctx context.Context, open []sqlstore.Parcel) error {
	due := slices.DeleteFunc(slices.Clone(open), func(p sqlstore.Parcel) bool {
		f, flying := r.flights[p]
		return !flying || r.Now().Sub(f.checkedAt) < stalled
	})
	for some := range slices.Chunk(due, tripParcels) {
		probes := make([]redis.Probe, len(some))
		for i, p := range some {
			probes[i] = redis.Probe{SignCode: p.SignCode, Entry: r.flights[p].entry}
		}
		if err := redis.Unanswered(probes, r.Scripts.Probe(ctx, probes)); err != nil {
			return err
		}
		for i, p := range some {
			if probes[i].Err != nil || probes[i].Waits() || probes[i].Mark(p.Journal).Pos >= p.Last {
				r.flights[p] = flight{entry: probes[i].Entry, checkedAt: r.Now()}
			} else {
				delete(r.flights, p)
			}
		}
	}
	return nil
}
