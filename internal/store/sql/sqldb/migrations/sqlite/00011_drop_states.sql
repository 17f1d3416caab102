-- +goose Up
DROP TABLE group_terms;

ALTER TABLE group_rollups DROP COLUMN old_state;
