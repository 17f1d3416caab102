-- +goose Up
CREATE TABLE alerts (
    id             TEXT    NOT NULL PRIMARY KEY,
    sign_code      TEXT    NOT NULL,
    rule           BLOB    NOT NULL, -- JSON, as the API shows it
    silent_ms      INTEGER,          -- NULL for a threshold
    silenced_after INTEGER NOT NULL, -- the arrival whose silence was reported, or -1
    created_at     INTEGER NOT NULL,
    fired_at       INTEGER
);
CREATE INDEX alerts_by_series ON alerts (sign_code);

-- A row has fired, or waits until due_at for its bucket to fill.
CREATE TABLE alert_buckets (
    alert_id TEXT NOT NULL,
    bucket   TEXT NOT NULL, -- a digest of the label and the group
    due_at   INTEGER,
    notice   BLOB,
    PRIMARY KEY (alert_id, bucket)
) WITHOUT ROWID;
CREATE INDEX alert_buckets_by_due ON alert_buckets (due_at);

CREATE TABLE webhooks (
    id         TEXT    NOT NULL PRIMARY KEY,
    url        TEXT    NOT NULL,
    types      TEXT    NOT NULL, -- separated by spaces; empty for all
    secret     TEXT    NOT NULL,
    created_at INTEGER NOT NULL
);

CREATE TABLE deliveries (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT    NOT NULL UNIQUE,
    webhook_id TEXT    NOT NULL,
    type       TEXT    NOT NULL,
    state      TEXT    NOT NULL,
    attempts   INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    due_at     INTEGER,          -- NULL unless pending
    last_error BLOB    NOT NULL,
    payload    BLOB    NOT NULL
);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, seq);
CREATE INDEX deliveries_by_due ON deliveries (webhook_id, due_at);
CREATE INDEX deliveries_by_change ON deliveries (changed_at);
