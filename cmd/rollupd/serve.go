package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/robfig/cron/v3"

	"github.com/rollupd/rollupd/internal/core/calendar"
	"github.com/rollupd/rollupd/internal/core/series"
	"github.com/rollupd/rollupd/internal/service/cluster"
	"github.com/rollupd/rollupd/internal/store/redis"
	"github.com/rollupd/rollupd/reconcile"
)

type serveCmd struct {
	Listen    string   `default:"127.0.0.1:8080" placeholder:"ADDRESS" help:"Address to serve on (${default}). Beyond loopback it takes a key."`
	Data      string   `default:"./rollupd-data" placeholder:"DIR" help:"Folder for the journal and the embedded database (${default})."`
	Redis     string   `placeholder:"URL" help:"redis://, redis+cluster:// or redis+sentinel:// URL; rediss for TLS. Without it, an embedded Redis."`
	MySQL     string   `name:"mysql" placeholder:"DSN" help:"mysql:// URL, or a DSN of the Go driver. Without it, SQLite in --data."`
	Namespace string   `default:"rollupd" help:"Prefix of the keys in Redis."`
	Role      []string `default:"api,worker,reconciler" help:"What this node does."`
	Demo      bool     `help:"Load a few example series and keep them moving."`

	Timezone       string        `default:"UTC" placeholder:"ZONE" help:"Zone of new series, such as Europe/Berlin (${default})."`
	DedupWindow    time.Duration `help:"How long a messageId is a repeat whatever it holds. Without it, for good."`
	RedisRetention time.Duration `default:"840h" help:"How long an unchanged bucket stays in Redis."`
	AuditCron      string        `default:"30 2 * * *" help:"When the audit runs, in UTC."`
	MinWorkers     int           `default:"0" help:"Run a standby worker while fewer than this many are alive."`

	AdminKey string `placeholder:"KEY" help:"A key of scope admin, which turns keys on. Prefer the variable to the flag."`
	TLSCert  string `name:"tls-cert" placeholder:"FILE" help:"PEM certificate, to serve HTTPS."`
	TLSKey   string `name:"tls-key" placeholder:"FILE" help:"PEM private key of --tls-cert."`

	MaxJournal string `default:"2GiB" help:"Most that the journal holds before ingest answers 429."`
	MaxIDs     int64  `name:"max-ids" default:"2000000" help:"Latest ids that Redis holds for one series. Older ones are looked up in SQL."`
	MaxSeries  int64  `default:"1000000" help:"Most series."`
	MaxGroups  int64  `default:"1000000" help:"Most groups in one series."`

	LogFormat string `default:"text" enum:"text,json" help:"text or json."`
	LogLevel  string `default:"info" enum:"debug,info,warn,error" help:"debug, info, warn or error."`
	Profile   string `placeholder:"FILE" help:"Write a CPU profile to this file at exit."`
}

func (*serveCmd) Help() string {
	return examples(
		"rollupd serve --demo",
		"rollupd serve --redis redis://127.0.0.1:6379 --mysql mysql://rollupd:PASSWORD@127.0.0.1:3306/rollupd",
		"rollupd serve --role api --min-workers 1 --redis URL --mysql DSN",
	)
}

// settings are the flags that need parsing.
type settings struct {
	maxJournal    int64
	auditSchedule cron.Schedule
}

func (c *serveCmd) has(role string) bool { return slices.Contains(c.Role, role) }

// check reports all wrong flags together.
func (c *serveCmd) check() (settings, error) {
	var mistakes []error
	blame := func(flag string, err error) {
		if err != nil {
			mistakes = append(mistakes, usagef("--%s: %w", flag, err))
		}
	}
	require := func(flag string, holds bool, format string, args ...any) {
		if !holds {
			blame(flag, fmt.Errorf(format, args...))
		}
	}
	_, err := calendar.Load(c.Timezone)
	blame("timezone", err)
	blame("namespace", redis.CheckNamespace(c.Namespace))
	schedule, err := reconcile.ParseSchedule(c.AuditCron)
	require("audit-cron", err == nil, "%q is not a schedule such as \"30 2 * * *\": %v", c.AuditCron, err)
	journalBytes, err := humanize.ParseBytes(c.MaxJournal)
	require("max-journal", err == nil && journalBytes >= 1<<10 && journalBytes <= 32<<30, "%q is not a size from 1KiB to 32GiB", c.MaxJournal)
	require("dedup-window", c.DedupWindow == 0 || c.DedupWindow >= series.MinDedupWindow && c.DedupWindow <= series.MaxDedupWindow,
		"%s is outside %s to %s", c.DedupWindow, series.MinDedupWindow, series.FormatDuration(series.MaxDedupWindow))
	require("redis-retention", c.RedisRetention >= time.Second, "%s is less than 1s", c.RedisRetention)
	require("min-workers", c.MinWorkers >= 0, "%d is negative", c.MinWorkers)
	require("max-ids", c.MaxIDs >= 1 && c.MaxIDs <= 200_000_000, "%d is outside 1 to 200000000", c.MaxIDs)
	require("max-series", c.MaxSeries >= 1, "%d is less than 1", c.MaxSeries)
	require("max-groups", c.MaxGroups >= 1, "%d is less than 1", c.MaxGroups)
	all := []string{cluster.API, cluster.Worker, cluster.Reconciler}
	rolesKnown := len(c.Role) > 0
	for _, role := range c.Role {
		rolesKnown = rolesKnown && slices.Contains(all, role)
	}
	require("role", rolesKnown, "%q is not a list of api, worker and reconciler", c.Role)
	everyRole := !slices.ContainsFunc(all, func(role string) bool { return !c.has(role) })
	require("role", !rolesKnown || everyRole || c.Redis != "" && c.MySQL != "", "other nodes cannot reach an embedded store, so fewer than all roles takes --redis and --mysql")
	require("demo", !c.Demo || c.has(cluster.API), "it takes the api role")
	return settings{maxJournal: int64(journalBytes), auditSchedule: schedule}, errors.Join(mistakes...)
}

func (c *serveCmd) logger() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.LogLevel)) // kong has checked it
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
