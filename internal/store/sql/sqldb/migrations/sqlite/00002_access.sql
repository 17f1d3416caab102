-- +goose Up
CREATE TABLE stamps (
    name  TEXT NOT NULL PRIMARY KEY,
    stamp TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE api_keys (
    id          TEXT    NOT NULL PRIMARY KEY,
    secret_hash TEXT    NOT NULL, -- SHA-256, in hex
    name        TEXT    NOT NULL,
    scope       TEXT    NOT NULL,
    prefixes    TEXT    NOT NULL, -- a JSON array
    rate_limit  REAL    NOT NULL,
    created_at  INTEGER NOT NULL
);
