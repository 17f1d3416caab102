-- +goose Up
CREATE TABLE IF NOT EXISTS statements (
    sign_code VARBINARY(200) NOT NULL,
    period    VARBINARY(7)   NOT NULL,
    format    INT            NOT NULL,
    head      BLOB           NOT NULL, -- JSON: the statement without its lines
    PRIMARY KEY (sign_code, period)
);

-- A statement's lines, as gzipped JSON that is cut into parts.
CREATE TABLE IF NOT EXISTS statement_parts (
    sign_code VARBINARY(200) NOT NULL,
    period    VARBINARY(7)   NOT NULL,
    part      INT            NOT NULL,
    data      MEDIUMBLOB     NOT NULL,
    PRIMARY KEY (sign_code, period, part)
);
