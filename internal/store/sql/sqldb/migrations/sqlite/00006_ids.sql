-- +goose Up
-- The formats of the blobs are in internal/core/ids. ledger.ids is no longer read.
CREATE TABLE id_runs (
    sign_code TEXT NOT NULL PRIMARY KEY,
    runs      BLOB NOT NULL
);

CREATE TABLE id_pages (
    sign_code TEXT    NOT NULL,
    run       INTEGER NOT NULL,
    page      INTEGER NOT NULL,
    data      BLOB    NOT NULL,
    PRIMARY KEY (sign_code, run, page)
);

CREATE TABLE id_filters (
    sign_code   TEXT    NOT NULL,
    run         INTEGER NOT NULL,
    shard       INTEGER NOT NULL,
    corrections BLOB    NOT NULL,
    everything  BLOB    NOT NULL,
    PRIMARY KEY (sign_code, run, shard)
);

ALTER TABLE rejects ADD COLUMN field BLOB;
