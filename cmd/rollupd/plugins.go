package main

import (
	"context"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type pluginsCmd struct {
	List   pluginsListCmd   `cmd:"" default:"withargs" help:"List the uploaded aggregators."`
	Upload pluginsUploadCmd `cmd:"" help:"Upload an aggregator."`
	Delete pluginsDeleteCmd `cmd:"" help:"Remove an aggregator."`
}

func (*pluginsCmd) Help() string {
	return examples("rollupd plugins upload weighted weighted.wasm", "rollupd plugins list")
}

type pluginsListCmd struct{ output }

func (*pluginsListCmd) Help() string { return examples("rollupd plugins list") }

func (c *pluginsListCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	plugins, err := server.Plugins(ctx)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return con.json(wire.PluginList{Plugins: plugins})
	}
	return printPlugins(con, plugins...)
}

func printPlugins(con *console, plugins ...wire.Plugin) error {
	t := con.table("NAME", "SIZE", "UPLOADED", "SHA256")
	for _, p := range plugins {
		t.row(p.Name, humanize.IBytes(uint64(max(p.Bytes, 0))), p.UploadedAt, p.SHA256)
	}
	return t.Flush()
}

type pluginsUploadCmd struct {
	Name string `arg:"" help:"What series call it, as in plugin:NAME."`
	File string `arg:"" help:"The WebAssembly module."`
}

func (*pluginsUploadCmd) Help() string {
	return examples("rollupd plugins upload weighted weighted.wasm", "rollupd series set prices --logic-type plugin:weighted")
}

func (c *pluginsUploadCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	wasm, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	plugin, err := server.PutPlugin(ctx, c.Name, wasm)
	if err != nil {
		return err
	}
	return printPlugins(con, plugin)
}

type pluginsDeleteCmd struct {
	Name string `arg:"" help:"The aggregator."`
}

func (*pluginsDeleteCmd) Help() string { return examples("rollupd plugins delete weighted") }

func (c *pluginsDeleteCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if err := server.DeletePlugin(ctx, c.Name); err != nil {
		return err
	}
	con.printf("Deleted %s.", c.Name)
	return nil
}
