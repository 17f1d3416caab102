-- +goose Up
-- The formats of the blobs are in internal/core/ids. ledger.ids is no longer read.
CREATE TABLE IF NOT EXISTS id_runs (
    sign_code VARBINARY(200) NOT NULL PRIMARY KEY,
    runs      MEDIUMBLOB     NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS id_pages (
    sign_code VARBINARY(200) NOT NULL,
    run       BIGINT         NOT NULL,
    page      INT            NOT NULL,
    data      MEDIUMBLOB     NOT NULL,
    PRIMARY KEY (sign_code, run, page)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS id_filters (
    sign_code   VARBINARY(200) NOT NULL,
    run         BIGINT         NOT NULL,
    shard       INT            NOT NULL,
    corrections MEDIUMBLOB     NOT NULL,
    everything  MEDIUMBLOB     NOT NULL,
    PRIMARY KEY (sign_code, run, shard)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- MySQL has no ADD COLUMN IF NOT EXISTS, and this step must be safe to repeat.
SET @step = IF(
    EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'rejects' AND column_name = 'field'),
    'DO 0', 'ALTER TABLE rejects ADD COLUMN field BLOB');
PREPARE step FROM @step;
EXECUTE step;
DEALLOCATE PREPARE step;
