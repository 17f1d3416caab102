-- +goose Up
CREATE TABLE IF NOT EXISTS stamps (
    name  VARBINARY(64) NOT NULL PRIMARY KEY,
    stamp VARBINARY(64) NOT NULL
);

CREATE TABLE IF NOT EXISTS api_keys (
    id          VARBINARY(64) NOT NULL PRIMARY KEY,
    secret_hash VARBINARY(64) NOT NULL, -- SHA-256, in hex
    name        BLOB          NOT NULL,
    scope       VARBINARY(16) NOT NULL,
    prefixes    MEDIUMBLOB    NOT NULL, -- a JSON array
    rate_limit  DOUBLE        NOT NULL,
    created_at  BIGINT        NOT NULL
);
