-- +goose Up
SET @step = IF(
    EXISTS (SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 'ledger' AND index_name = 'ledger_by_time'),
    'DO 0', 'CREATE INDEX ledger_by_time ON ledger (sign_code, max_time, min_time)');
PREPARE step FROM @step;
EXECUTE step;
DEALLOCATE PREPARE step;

-- period holds a statement's id.
ALTER TABLE statements MODIFY period VARBINARY(64) NOT NULL;
ALTER TABLE statement_parts MODIFY period VARBINARY(64) NOT NULL;
ALTER TABLE statement_definitions MODIFY period VARBINARY(64) NOT NULL;
