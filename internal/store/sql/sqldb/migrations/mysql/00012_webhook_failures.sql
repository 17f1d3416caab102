-- +goose Up
-- A webhook has a row here from a failed attempt until its next success.
CREATE TABLE IF NOT EXISTS webhook_failures (
    webhook_id VARBINARY(64) NOT NULL PRIMARY KEY,
    since      BIGINT        NOT NULL,
    held_until BIGINT        NOT NULL, -- nothing is sent before; the largest value after a 410
    last_error BLOB          NOT NULL
);
