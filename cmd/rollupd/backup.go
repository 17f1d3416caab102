package main

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/rollupd/rollupd/internal/base/durable"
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
	var size int64
	err := durable.Replace(c.File, func(file io.Writer) error {
		body, err := server.Backup(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		if size, err = io.Copy(file, body); err != nil {
			return fmt.Errorf("the backup broke off, and %s is untouched: %w", c.File, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	con.printf("Wrote %s (%s).", c.File, humanize.IBytes(uint64(size)))
	return nil
}
