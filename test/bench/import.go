package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollupd/rollupd/test/harness"
	"github.com/rollupd/rollupd/test/testenv"
)

func benchImport(t *scope, o options) {
	figuresHeader()
	overHTTP := topRate(t, o)
	w, dir := generate(oneSeries, o.scaled(5_000_000)), t.TempDir()
	file := filepath.Join(dir, "events.csv")
	require.NoError(t, os.WriteFile(file, w.csv(), 0o600))

	s := startServer(t, o)
	importer := testenv.NewProcess(t, filepath.Join(dir, "log"), harness.Binary(t), "import", file, "--sign-code", "s0", "--url", s.URL)
	t.Cleanup(importer.Kill)
	var peak uint64
	r := s.measure(w, func() error {
		for importer.Start(); importer.Running(); time.Sleep(20 * time.Millisecond) {
			peak = max(peak, peakMemory(importer.Pid()))
		}
		if importer.Wait() != 0 {
			return fmt.Errorf("the import failed: %s", importer.Log())
		}
		return nil
	})
	s.check(w.totals())
	share := r.rate() / overHTTP
	row("A CSV of "+count(r.events)+" rows", fmt.Sprintf("%s a second, %s of the HTTP rate", count(r.rate()), percent(share)), verdict("70% or more", share >= 0.7))
	row("Peak memory of `rollupd import`", megabytes(peak), verdict("under 200 MB", peak < 200e6))
}

func (w workload) csv() []byte {
	text := []byte("messageId,timestamp,value\n")
	for i := range w.sent {
		e := &w.sent[i]
		text = time.UnixMilli(e.millis).UTC().AppendFormat(append(e.appendID(text), ','), "2006-01-02T15:04:05.000Z")
		text = append(appendCents(append(text, ','), int64(e.cents)), '\n')
	}
	return text
}
