package client

import (
	"context"
	"net/http"

	"github.com/rollupd/rollupd/sdk/wire"
)

// CreateKey makes an API key. Only this reply shows its secret.
func (c *Client) CreateKey(ctx context.Context, key wire.Key) (wire.Key, error) {
	return send[wire.Key](ctx, c, http.MethodPost, v1("keys"), key)
}

// Keys lists the API keys, without their secrets.
func (c *Client) Keys(ctx context.Context) ([]wire.Key, error) {
	list, err := get[wire.KeyList](ctx, c, v1("keys"), nil)
	return list.Keys, err
}

// UpdateKey changes a key's name or rate limit.
func (c *Client) UpdateKey(ctx context.Context, id string, patch wire.KeyPatch) (wire.Key, error) {
	return send[wire.Key](ctx, c, http.MethodPatch, v1("keys", id), patch)
}

// DeleteKey revokes a key.
func (c *Client) DeleteKey(ctx context.Context, id string) error {
	return c.command(ctx, http.MethodDelete, v1("keys", id))
}
