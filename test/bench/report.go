package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// header starts a Markdown table. Rows are printed as they are measured.
func header(columns ...string) {
	row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func figuresHeader() { header("What", "Measured", "Target") }

// verdict writes a target, marked if the figure beside it falls short.
func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + " (**missed**)"
}

func count[N int | int64 | float64](n N) string { return humanize.Comma(int64(n)) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func megabytes(bytes uint64) string { return fmt.Sprintf("%d MB", bytes/1e6) }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// latencyRow reports the median and the 99th percentile, which limit bounds.
func latencyRow(what string, samples []time.Duration, limit time.Duration) {
	slices.Sort(samples)
	p50, p99 := samples[len(samples)/2], samples[len(samples)*99/100]
	target := ""
	if limit > 0 {
		target = verdict("p99 under "+limit.String(), p99 < limit)
	}
	row(what, fmt.Sprintf("p50 %s, p99 %s (%d samples)", millis(p50), millis(p99), len(samples)), target)
}

// medianRun measures several times, on fresh servers, and gives the middle run.
func medianRun(t *scope, runs int, measure func(*scope) result) result {
	return medianBy(t, runs, result.rate, measure)
}

func medianBy(t *scope, runs int, rate func(result) float64, measure func(*scope) result) result {
	results := make([]result, runs)
	for i := range results {
		t.within(func(t *scope) { results[i] = measure(t) })
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(rate(a), rate(b)) })
	return results[(runs-1)/2]
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
