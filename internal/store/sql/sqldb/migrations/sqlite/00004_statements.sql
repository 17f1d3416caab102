-- +goose Up
CREATE TABLE statements (
    sign_code TEXT    NOT NULL,
    period    TEXT    NOT NULL,
    format    INTEGER NOT NULL,
    head      BLOB    NOT NULL, -- JSON: the statement without its lines
    PRIMARY KEY (sign_code, period)
);

-- A statement's lines, as gzipped JSON that is cut into parts.
CREATE TABLE statement_parts (
    sign_code TEXT    NOT NULL,
    period    TEXT    NOT NULL,
    part      INTEGER NOT NULL,
    data      BLOB    NOT NULL,
    PRIMARY KEY (sign_code, period, part)
);
