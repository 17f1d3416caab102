-- +goose Up
-- The format of data is in internal/core/codec/chunk.go.
CREATE TABLE parcels (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    sign_code TEXT    NOT NULL,
    journal   INTEGER NOT NULL,
    last_pos  INTEGER NOT NULL,
    previous  INTEGER NOT NULL,
    bytes     INTEGER NOT NULL,
    data      BLOB    NOT NULL,
    UNIQUE (sign_code, journal, last_pos, previous)
);

CREATE TABLE halts (
    sign_code TEXT NOT NULL PRIMARY KEY,
    reason    BLOB NOT NULL
);
