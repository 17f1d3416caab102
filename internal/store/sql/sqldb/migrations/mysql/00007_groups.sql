-- +goose Up
-- The formats of the blobs are in internal/core/pages.
CREATE TABLE IF NOT EXISTS group_buckets (
    sign_code   VARBINARY(200) NOT NULL,
    bucket      BIGINT         NOT NULL,
    unpublished BIGINT         NOT NULL,
    contents    MEDIUMBLOB     NOT NULL,
    PRIMARY KEY (sign_code, bucket),
    KEY group_buckets_unpublished (unpublished)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS group_pages (
    sign_code VARBINARY(200) NOT NULL,
    page      BIGINT         NOT NULL,
    data      MEDIUMBLOB     NOT NULL,
    PRIMARY KEY (sign_code, page)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS changes (
    sign_code VARBINARY(200) NOT NULL,
    position  BIGINT         NOT NULL,
    edits     INT            NOT NULL,
    data      MEDIUMBLOB     NOT NULL,
    PRIMARY KEY (sign_code, position)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;
