-- +goose Up
CREATE TABLE IF NOT EXISTS alerts (
    id             VARBINARY(64)  NOT NULL PRIMARY KEY,
    sign_code      VARBINARY(200) NOT NULL,
    rule           MEDIUMBLOB     NOT NULL, -- JSON, as the API shows it
    silent_ms      BIGINT,                  -- NULL for a threshold
    silenced_after BIGINT         NOT NULL, -- the arrival whose silence was reported, or -1
    created_at     BIGINT         NOT NULL,
    fired_at       BIGINT,
    KEY alerts_by_series (sign_code)
);

-- A row has fired, or waits until due_at for its bucket to fill.
CREATE TABLE IF NOT EXISTS alert_buckets (
    alert_id VARBINARY(64) NOT NULL,
    bucket   VARBINARY(64) NOT NULL, -- a digest of the label and the group
    due_at   BIGINT,
    notice   MEDIUMBLOB,
    PRIMARY KEY (alert_id, bucket),
    KEY alert_buckets_by_due (due_at)
);

CREATE TABLE IF NOT EXISTS webhooks (
    id         VARBINARY(64)  NOT NULL PRIMARY KEY,
    url        BLOB           NOT NULL,
    types      VARBINARY(255) NOT NULL, -- separated by spaces; empty for all
    secret     VARBINARY(255) NOT NULL,
    created_at BIGINT         NOT NULL
);

CREATE TABLE IF NOT EXISTS deliveries (
    seq        BIGINT        NOT NULL AUTO_INCREMENT PRIMARY KEY,
    id         VARBINARY(64) NOT NULL,
    webhook_id VARBINARY(64) NOT NULL,
    type       VARBINARY(64) NOT NULL,
    state      VARBINARY(16) NOT NULL,
    attempts   INT           NOT NULL,
    created_at BIGINT        NOT NULL,
    changed_at BIGINT        NOT NULL,
    due_at     BIGINT,                 -- NULL unless pending
    last_error BLOB          NOT NULL,
    payload    MEDIUMBLOB    NOT NULL,
    UNIQUE KEY deliveries_by_id (id),
    KEY deliveries_by_webhook (webhook_id, seq),
    KEY deliveries_by_due (webhook_id, due_at),
    KEY deliveries_by_change (changed_at)
);
