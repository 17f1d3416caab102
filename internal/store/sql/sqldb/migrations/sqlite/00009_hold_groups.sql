-- +goose Up
-- From here on no older node can read or write a group. Step 10, in Go, packs the cells.
ALTER TABLE group_rollups RENAME COLUMN state TO old_state;
