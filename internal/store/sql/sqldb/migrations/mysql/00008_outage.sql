-- +goose Up
-- The format of data is in internal/core/codec/chunk.go.
CREATE TABLE IF NOT EXISTS parcels (
    id        BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
    sign_code VARBINARY(200) NOT NULL,
    journal   BIGINT         NOT NULL,
    last_pos  BIGINT         NOT NULL,
    previous  BIGINT         NOT NULL,
    bytes     INT            NOT NULL,
    data      MEDIUMBLOB     NOT NULL,
    UNIQUE KEY parcels_by_origin (sign_code, journal, last_pos, previous)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS halts (
    sign_code VARBINARY(200) NOT NULL PRIMARY KEY,
    reason    BLOB           NOT NULL
) ENGINE = InnoDB;
