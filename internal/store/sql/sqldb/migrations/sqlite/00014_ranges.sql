-- +goose Up
CREATE INDEX ledger_by_time ON ledger (sign_code, max_time, min_time);
