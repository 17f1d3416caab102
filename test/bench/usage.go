package main

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

// cpu is processor time in seconds.
type cpu struct{ rollupd, redis, mariadb, sender float64 }

func (c cpu) String() string {
	return fmt.Sprintf("%.1f, %.1f, %.1f, %.1f", c.rollupd, c.redis, c.mariadb, c.sender)
}

// pids are the processes of one run; 0 stands for one that it lacks.
type pids struct{ rollupd, redis, mariadb int }

// meter returns a function that gives the time used since this call.
func (p pids) meter() func() cpu {
	read := func() cpu {
		return cpu{cpuSeconds(p.rollupd), cpuSeconds(p.redis), cpuSeconds(p.mariadb), cpuSeconds(os.Getpid())}
	}
	before := read()
	return func() cpu {
		now := read()
		return cpu{now.rollupd - before.rollupd, now.redis - before.redis, now.mariadb - before.mariadb, now.sender - before.sender}
	}
}

func cpuSeconds(pid int) float64 {
	if proc, err := procfs.NewProc(pid); err == nil {
		if stat, err := proc.Stat(); err == nil {
			return stat.CPUTime()
		}
	}
	return 0
}

// peakMemory is the most resident memory that a process has had, in bytes.
func peakMemory(pid int) uint64 {
	if proc, err := procfs.NewProc(pid); err == nil {
		if status, err := proc.NewStatus(); err == nil {
			return status.VmHWM
		}
	}
	return 0
}

// result is one timed run of ingest.
type result struct {
	events int
	// readable is the time until queries show every event, and saved until SQL
	// holds them, for a system where that is a step of its own.
	readable, saved time.Duration
	// published is the time until group_rollups has them too.
	published time.Duration
	// cpu runs until saved.
	cpu  cpu
	peak uint64
}

func (r result) rate() float64 { return float64(r.events) / r.readable.Seconds() }
