package wire

import (
	"encoding/json"
	"time"
)

// Alert is a rule on one series. It sets one of Above, Below and SilentFor.
type Alert struct {
	ID       string `json:"id,omitempty"`
	SignCode string `json:"signCode"`
	// Granularity is "hour", "day" or "month", for a threshold.
	Granularity string `json:"granularity,omitempty"`
	Above       string `json:"above,omitempty"`
	Below       string `json:"below,omitempty"`
	// PerGroup tests each group's bucket in place of the series' own.
	PerGroup bool `json:"perGroup,omitempty"`
	// Group limits the test to the groups with these values.
	Group       Group      `json:"group,omitempty"`
	SilentFor   string     `json:"silentFor,omitempty"`
	LastFiredAt *time.Time `json:"lastFiredAt,omitempty"`
}

// AlertList answers GET /v1/alerts.
type AlertList struct {
	Alerts []Alert `json:"alerts"`
}

// Webhook is a receiver of notifications.
type Webhook struct {
	ID  string `json:"id,omitempty"`
	URL string `json:"url"`
	// Types picks among "alert.fired", "audit.differences" and
	// "statement.issued". None means all.
	Types []string `json:"types,omitempty"`
	// Secret signs deliveries. It is shown only when the webhook is created.
	Secret string `json:"secret,omitempty"`
}

// WebhookList answers GET /v1/webhooks.
type WebhookList struct {
	Webhooks []Webhook `json:"webhooks"`
}

// Delivery is one notification on its way to one webhook.
type Delivery struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// State is "pending", "delivered" or "failed".
	State         string          `json:"state"`
	Attempts      int             `json:"attempts"`
	CreatedAt     time.Time       `json:"createdAt"`
	NextAttemptAt *time.Time      `json:"nextAttemptAt,omitempty"`
	LastError     string          `json:"lastError,omitempty"`
	Payload       json.RawMessage `json:"payload"`
}

// DeliveryList answers GET /v1/webhooks/{id}/deliveries, newest first.
type DeliveryList struct {
	Deliveries []Delivery `json:"deliveries"`
}
