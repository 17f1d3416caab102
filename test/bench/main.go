// Command bench measures rollupd on real Redis and MariaDB, beside two
// baselines, and prints Markdown tables. Every run starts its own servers and
// checks its totals. CPU and memory figures need Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// options are the command's flags.
type options struct {
	shapes, systems []string
	inputs, stores  []string
	events, runs    int
	profile         string
	serveFlags      []string
}

// scaled gives the size that is usual at the default of two million events,
// in proportion to -events.
func (o options) scaled(usual int) int { return max(1, usual*o.events/usualEvents) }

const usualEvents = 2_000_000

type part struct {
	name, title string
	run         func(*scope, options)
}

var parts = []part{
	{"ingest", "Ingest", benchIngest},
	{"logic", "Transforms, groups and uniques", benchLogic},
	{"wide", "Other kinds of input", benchWide},
	{"single", "Single events at half their top rate", benchSingleLag},
	{"latency", "From sent to readable", benchLatency},
	{"large", "A large series", benchLarge},
	{"history", "A long history", benchHistory},
	{"customers", "Many customers, until saved", benchCustomers},
	{"month", "A month of many customers", benchMonth},
	{"million", "A million groups", benchMillion},
	{"ranges", "Exact ranges and undeclared fields", benchRanges},
	{"crowd", "Beside slow exports and large queries", benchCrowd},
	{"reads", "Reads, small and large", benchReads},
	{"idle", "Idle series", benchIdle},
	{"outage", "With Redis down", benchOutage},
	{"import", "Import", benchImport},
}

func main() {
	var o options
	chosen := choice("parts", names(parts, func(p part) string { return p.name }))
	shapeNames := choice("shapes", names(slices.Concat(shapes, customerShapes), func(s shape) string { return s.name }))
	systemNames := choice("systems", names(systems, func(s system) string { return s.name }), "embedded")
	inputNames := choice("inputs", names(inputs, func(i input) string { return i.name }))
	storeNames := choice("stores", []string{"real", "embedded"})
	flag.IntVar(&o.events, "events", usualEvents, "events in a batched run; every other size follows in proportion")
	flag.IntVar(&o.runs, "runs", 3, "runs of each ingest and logic line, of which the median is shown")
	flag.StringVar(&o.profile, "profile", "", "`file` for the CPU profile of the last rollupd to run")
	serveFlags := flag.String("serve", "", "extra `flags` for rollupd serve")
	flag.Parse()
	if o.events < 1000 || o.runs < 1 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, -events of 1000 or more, and -runs of 1 or more")
		os.Exit(2)
	}
	o.shapes, o.systems, o.serveFlags = *shapeNames, *systemNames, strings.Fields(*serveFlags)
	o.inputs, o.stores = *inputNames, *storeNames
	_ = os.Setenv("ROLLUPD_TEST_REAL", "1")

	fmt.Printf("%d cores (%s), %s/%s, %s. The servers and the sender share them.\n", runtime.NumCPU(), cpuModel(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	code := 0
	for _, p := range parts {
		if slices.Contains(*chosen, p.name) {
			fmt.Printf("\n## %s\n\n", p.title)
			if !attempt(func(t *scope) { p.run(t, o) }) {
				code = 1
			}
		}
	}
	os.Exit(code)
}

// choice declares a flag that picks from known, by default all but the optional ones.
func choice(name string, known []string, optional ...string) *[]string {
	picked := slices.DeleteFunc(slices.Clone(known), func(s string) bool { return slices.Contains(optional, s) })
	usage := fmt.Sprintf("comma-separated `list` from %s (default %s)", strings.Join(known, ","), strings.Join(picked, ","))
	flag.Func(name, usage, func(list string) error {
		picked = strings.Split(list, ",")
		for _, item := range picked {
			if !slices.Contains(known, item) {
				return fmt.Errorf("there is no %q", item)
			}
		}
		return nil
	})
	return &picked
}

func names[T any](items []T, name func(T) string) (all []string) {
	for _, item := range items {
		all = append(all, name(item))
	}
	return all
}

func cpuModel() string {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			return cpus[0].ModelName
		}
	}
	return "unknown model"
}
