-- +goose Up
-- files is a JSON object of each zone's TZif data, compressed with zstd.
CREATE TABLE IF NOT EXISTS zone_rules (
    version TEXT NOT NULL PRIMARY KEY,
    files   BLOB NOT NULL
);

-- The definition that a statement was issued under, which its adjustments follow.
CREATE TABLE IF NOT EXISTS statement_definitions (
    sign_code  TEXT NOT NULL,
    period     TEXT NOT NULL,
    definition BLOB NOT NULL,
    PRIMARY KEY (sign_code, period)
);

REPLACE INTO statement_definitions (sign_code, period, definition)
SELECT sign_code, period, definition FROM statements JOIN series USING (sign_code);
