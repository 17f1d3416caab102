package main

import (
	"context"

	"github.com/rollupd/rollupd/sdk/client"
	"github.com/rollupd/rollupd/sdk/wire"
)

type keysCmd struct {
	List   keysListCmd   `cmd:"" default:"withargs" help:"List the keys, without their secrets."`
	Create keysCreateCmd `cmd:"" help:"Make a key and print its secret."`
	Set    keysSetCmd    `cmd:"" help:"Change a key's name or rate limit."`
	Revoke keysRevokeCmd `cmd:"" aliases:"delete" help:"Revoke a key on every node."`
}

func (*keysCmd) Help() string {
	return examples("rollupd keys create --scope ingest --name shop", "rollupd keys list")
}

type keysListCmd struct{ output }

func (*keysListCmd) Help() string { return examples("rollupd keys list") }

func (c *keysListCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	keys, err := server.Keys(ctx)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return con.json(wire.KeyList{Keys: keys})
	}
	return printKeys(con, keys...)
}

func printKeys(con *console, keys ...wire.Key) error {
	t := con.table("ID", "SCOPE", "PREFIXES", "RATE LIMIT", "CREATED", "NAME")
	for _, k := range keys {
		t.row(k.ID, k.Scope, k.Prefixes, k.RateLimit, k.CreatedAt, k.Name)
	}
	return t.Flush()
}

type keysCreateCmd struct {
	Scope     string   `required:"" enum:"ingest,read,admin" help:"What the key may do: ingest, read or admin."`
	Name      string   `placeholder:"TEXT" help:"Who or what the key is for."`
	Prefix    []string `sep:"none" placeholder:"TEXT" help:"Limit the key to signCodes that start with this. Repeatable."`
	RateLimit float64  `placeholder:"N" help:"Most events a second on each node."`
	output
}

func (*keysCreateCmd) Help() string {
	return "The secret is shown only now, alone on standard output.\n\n" +
		examples("rollupd keys create --scope ingest --name shop --prefix shop.", "KEY=$(rollupd keys create --scope read)")
}

func (c *keysCreateCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	key, err := server.CreateKey(ctx, wire.Key{Name: c.Name, Scope: c.Scope, Prefixes: c.Prefix, RateLimit: c.RateLimit})
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return con.json(key)
	}
	con.notef("Created the %s key %s. Keep its secret, which is not shown again:", key.Scope, key.ID)
	con.printf("%s", key.Secret)
	return nil
}

type keysSetCmd struct {
	ID        string   `arg:"" help:"The key's id."`
	Name      *string  `placeholder:"TEXT" help:"Who or what the key is for."`
	RateLimit *float64 `placeholder:"N" help:"Most events a second on each node; 0 for no limit."`
}

func (*keysSetCmd) Help() string { return examples("rollupd keys set KEY_ID --rate-limit 5000") }

func (c *keysSetCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	key, err := server.UpdateKey(ctx, c.ID, wire.KeyPatch{Name: c.Name, RateLimit: c.RateLimit})
	if err != nil {
		return err
	}
	return printKeys(con, key)
}

type keysRevokeCmd struct {
	ID string `arg:"" help:"The key's id."`
}

func (*keysRevokeCmd) Help() string { return examples("rollupd keys revoke KEY_ID") }

func (c *keysRevokeCmd) Run(ctx context.Context, server *client.Client, con *console) error {
	if err := server.DeleteKey(ctx, c.ID); err != nil {
		return err
	}
	con.printf("Revoked %s.", c.ID)
	return nil
}
