-- +goose Up
-- The formats of the blobs are in internal/core/pages.
CREATE TABLE group_buckets (
    sign_code   TEXT    NOT NULL,
    bucket      INTEGER NOT NULL,
    unpublished INTEGER NOT NULL,
    contents    BLOB    NOT NULL,
    PRIMARY KEY (sign_code, bucket)
);
CREATE INDEX group_buckets_unpublished ON group_buckets (unpublished);

CREATE TABLE group_pages (
    sign_code TEXT    NOT NULL,
    page      INTEGER NOT NULL,
    data      BLOB    NOT NULL,
    PRIMARY KEY (sign_code, page)
);

CREATE TABLE changes (
    sign_code TEXT    NOT NULL,
    position  INTEGER NOT NULL,
    edits     INTEGER NOT NULL,
    data      BLOB    NOT NULL,
    PRIMARY KEY (sign_code, position)
);
