package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/rollupd/rollupd/sdk/client"
)

type backupCmd struct {
	File string `arg:"" help:"Where to write the copy, or - for standard output."`
}

func (*backupCmd) Help() string {
	return "FILE appears, or is replaced, only once the whole copy is on disk.\n\n" + examples("rollupd backup rollupd-backup.db")
}

func (c *backupCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if c.File == "-" {
		return con.stream(server.Backup(ctx))
	}
	partial, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name()) // It is gone after the rename.
	defer partial.Close()

	body, err := server.Backup(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	size, err := io.Copy(partial, body)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return fmt.Errorf("the backup broke off, and %s is untouched: %w", c.File, err)
	}
	if err := os.Rename(partial.Name(), c.File); err != nil {
		return err
	}
	con.printf("Wrote %s (%s).", c.File, humanize.IBytes(uint64(size)))
	return nil
}
