package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/rollupd/rollupd/internal/service/backup"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

type moveCmd struct {
	Data  string `default:"./rollupd-data" env:"ROLLUPD_DATA" placeholder:"DIR" help:"Data folder of the stopped server."`
	MySQL string `name:"mysql" required:"" env:"ROLLUPD_MYSQL" placeholder:"DSN" help:"A new or empty database to copy into."`
}

func (*moveCmd) Help() string {
	return "Stop the server first. Afterwards start it on the same data folder, with --redis and --mysql. " +
		"The SQLite file stays, and a move that fails copies nothing.\n\n" +
		examples("rollupd move --data ./rollupd-data --mysql mysql://rollupd:PASSWORD@db:3306/rollupd")
}

func (c *moveCmd) Run(ctx context.Context, con *console) error {
	if c.MySQL == "" {
		return usagef("--mysql is empty: name the database to copy into")
	}
	quiet := slog.New(slog.DiscardHandler)
	to, err := sqldb.Open(c.MySQL, "", quiet)
	if err != nil {
		return usageError{err}
	}
	defer to.Close()
	// Opening would create an empty store, and move that.
	if _, err := os.Stat(filepath.Join(c.Data, sqldb.FileName)); err != nil {
		return fmt.Errorf("--data holds no embedded store: %w", err)
	}
	lock, err := lockDataDir(c.Data)
	if err != nil {
		return err
	}
	defer lock.Close()
	from, err := sqldb.Open("", c.Data, quiet)
	if err != nil {
		return err
	}
	defer from.Close()
	for _, db := range []*sqldb.DB{from, to} {
		if err := db.Migrate(ctx); err != nil {
			return err
		}
	}
	var total int64
	err = backup.Move(ctx, from, to, func(table string, rows int64) {
		total += rows
		if rows > 0 {
			con.notef("%s: %d rows", table, rows)
		}
	})
	if err == nil {
		con.printf("Moved %d rows. Start the server on the same --data, with --redis and --mysql.", total)
	}
	return err
}
