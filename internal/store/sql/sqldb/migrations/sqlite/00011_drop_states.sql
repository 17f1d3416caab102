-- +goose Up
-- group_terms is no longer used. Without it, a node of 0.1.0 would give up any rebuild that it took.
DELETE FROM group_terms;

ALTER TABLE group_rollups DROP COLUMN old_state;
