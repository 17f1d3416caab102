-- +goose Up
-- Decimals are TEXT, because any numeric column would turn them into floats.
CREATE TABLE counters (
  name  TEXT NOT NULL PRIMARY KEY,
  value INTEGER NOT NULL
);

CREATE TABLE series (
  sign_code     TEXT NOT NULL PRIMARY KEY,
  definition    BLOB,
  version       INTEGER NOT NULL DEFAULT 0,
  deleted       INTEGER NOT NULL DEFAULT 0,
  rebuild       BLOB,
  rebuild_error BLOB,
  seq           INTEGER NOT NULL DEFAULT 0,
  token         INTEGER NOT NULL DEFAULT 0,
  tally         BLOB,
  last_arrival  INTEGER NOT NULL DEFAULT 0,
  changed_from  INTEGER,
  loose_blocks  INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX series_by_version ON series (version);

CREATE TABLE ledger (
  sign_code   TEXT NOT NULL,
  position    INTEGER NOT NULL,
  entries     INTEGER NOT NULL,
  corrections INTEGER NOT NULL,
  min_time    INTEGER NOT NULL,
  max_time    INTEGER NOT NULL,
  min_arrival INTEGER NOT NULL,
  max_arrival INTEGER NOT NULL,
  bytes       INTEGER NOT NULL,
  ids         BLOB NOT NULL,
  data        BLOB NOT NULL,
  PRIMARY KEY (sign_code, position)
);

CREATE TABLE rollups (
  sign_code    TEXT NOT NULL,
  granularity  TEXT NOT NULL,
  bucket_start TEXT NOT NULL,
  bucket_label TEXT NOT NULL,
  "value"      TEXT,
  "count"      INTEGER NOT NULL,
  "sum"        TEXT NOT NULL,
  "min"        TEXT,
  "max"        TEXT,
  changed_at   INTEGER NOT NULL,
  state        BLOB NOT NULL,
  PRIMARY KEY (sign_code, granularity, bucket_start)
) WITHOUT ROWID;

CREATE TABLE group_rollups (
  sign_code    TEXT NOT NULL,
  granularity  TEXT NOT NULL,
  bucket_start TEXT NOT NULL,
  bucket_label TEXT NOT NULL,
  dimensions   TEXT NOT NULL,
  "value"      TEXT,
  "count"      INTEGER NOT NULL,
  "sum"        TEXT NOT NULL,
  "min"        TEXT,
  "max"        TEXT,
  changed_at   INTEGER NOT NULL,
  group_key    TEXT NOT NULL,
  state        BLOB NOT NULL,
  PRIMARY KEY (sign_code, granularity, bucket_start, group_key)
) WITHOUT ROWID;
CREATE INDEX group_rollups_by_group ON group_rollups (sign_code, group_key, granularity, bucket_start);

CREATE TABLE group_terms (
  sign_code TEXT NOT NULL,
  term      INTEGER NOT NULL,
  group_key TEXT NOT NULL,
  PRIMARY KEY (sign_code, term, group_key)
) WITHOUT ROWID;

CREATE TABLE members (
  sign_code    TEXT NOT NULL,
  granularity  TEXT NOT NULL,
  bucket_start TEXT NOT NULL,
  group_key    TEXT NOT NULL,
  part         INTEGER NOT NULL,
  data         BLOB NOT NULL,
  PRIMARY KEY (sign_code, granularity, bucket_start, group_key, part)
);

CREATE TABLE rejects (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  sign_code  TEXT NOT NULL,
  journal    INTEGER NOT NULL,
  pos        INTEGER NOT NULL,
  place      INTEGER NOT NULL,
  arrival    INTEGER NOT NULL,
  message_id BLOB NOT NULL,
  reason     BLOB NOT NULL,
  event      BLOB
);
CREATE UNIQUE INDEX rejects_by_origin ON rejects (sign_code, journal, pos, place);
CREATE INDEX rejects_by_series ON rejects (sign_code, id);

CREATE TABLE plugin_modules (
  sha256 TEXT NOT NULL PRIMARY KEY,
  wasm   BLOB NOT NULL
);

CREATE TABLE plugins (
  name        TEXT NOT NULL PRIMARY KEY,
  sha256      TEXT NOT NULL,
  bytes       INTEGER NOT NULL,
  uploaded_at INTEGER NOT NULL
);

CREATE TABLE nodes (
  id     TEXT NOT NULL PRIMARY KEY,
  report BLOB NOT NULL
);

CREATE TABLE reconciliations (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  scheduled   INTEGER NOT NULL,
  started_at  INTEGER NOT NULL,
  report      BLOB NOT NULL
);
