-- +goose Up
-- From here on no older node can read or write a group. Step 10, in Go, packs the cells.
SET @step = IF(
    EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'group_rollups' AND column_name = 'state'),
    'ALTER TABLE group_rollups RENAME COLUMN state TO old_state', 'DO 0');
PREPARE step FROM @step;
EXECUTE step;
DEALLOCATE PREPARE step;
