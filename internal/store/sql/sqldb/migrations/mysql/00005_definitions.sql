-- +goose Up
-- files is a JSON object of each zone's TZif data, compressed with zstd.
CREATE TABLE IF NOT EXISTS zone_rules (
    version VARBINARY(64) NOT NULL PRIMARY KEY,
    files   MEDIUMBLOB    NOT NULL
);

-- The definition that a statement was issued under, which its adjustments follow.
CREATE TABLE IF NOT EXISTS statement_definitions (
    sign_code  VARBINARY(200) NOT NULL,
    period     VARBINARY(7)   NOT NULL,
    definition BLOB           NOT NULL,
    PRIMARY KEY (sign_code, period)
);

REPLACE INTO statement_definitions (sign_code, period, definition)
SELECT sign_code, period, definition FROM statements JOIN series USING (sign_code);
