-- +goose Up
-- group_terms is no longer used. Without it, a node of 0.1.0 would give up any rebuild that it took.
DELETE FROM group_terms;

SET @step = IF(
    EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'group_rollups' AND column_name = 'old_state'),
    'ALTER TABLE group_rollups DROP COLUMN old_state', 'DO 0');
PREPARE step FROM @step;
EXECUTE step;
DEALLOCATE PREPARE step;
