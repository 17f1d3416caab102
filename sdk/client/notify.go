package client

import (
	"context"
	"net/http"

	"github.com/rollupd/rollupd/sdk/wire"
)

// CreateAlert adds a rule, and returns it with its id.
func (c *Client) CreateAlert(ctx context.Context, alert wire.Alert) (wire.Alert, error) {
	return send[wire.Alert](ctx, c, http.MethodPost, v1("alerts"), alert)
}

// Alerts lists the rules of one series, or of all if signCode is empty.
func (c *Client) Alerts(ctx context.Context, signCode string) ([]wire.Alert, error) {
	list, err := get[wire.AlertList](ctx, c, v1("alerts"), params("signCode", signCode))
	return list.Alerts, err
}

// DeleteAlert removes a rule.
func (c *Client) DeleteAlert(ctx context.Context, id string) error {
	return c.command(ctx, http.MethodDelete, v1("alerts", id))
}

// CreateWebhook adds a receiver. Only this reply shows its secret.
func (c *Client) CreateWebhook(ctx context.Context, webhook wire.Webhook) (wire.Webhook, error) {
	return send[wire.Webhook](ctx, c, http.MethodPost, v1("webhooks"), webhook)
}

// Webhooks lists the receivers.
func (c *Client) Webhooks(ctx context.Context) ([]wire.Webhook, error) {
	list, err := get[wire.WebhookList](ctx, c, v1("webhooks"), nil)
	return list.Webhooks, err
}

// DeleteWebhook removes a receiver.
func (c *Client) DeleteWebhook(ctx context.Context, id string) error {
	return c.command(ctx, http.MethodDelete, v1("webhooks", id))
}

// Deliveries lists a receiver's notifications, newest first.
func (c *Client) Deliveries(ctx context.Context, webhookID string) ([]wire.Delivery, error) {
	list, err := get[wire.DeliveryList](ctx, c, v1("webhooks", webhookID, "deliveries"), nil)
	return list.Deliveries, err
}

// RetryDelivery has a notification sent again now.
func (c *Client) RetryDelivery(ctx context.Context, webhookID, deliveryID string) error {
	return c.command(ctx, http.MethodPost, v1("webhooks", webhookID, "deliveries", deliveryID, "retry"))
}
