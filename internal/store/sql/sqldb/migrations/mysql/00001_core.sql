-- +goose Up
-- Names are VARBINARY, because every collation equates some different texts.
CREATE TABLE IF NOT EXISTS counters (
  name  VARBINARY(32) NOT NULL PRIMARY KEY,
  value BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS series (
  sign_code     VARBINARY(200) NOT NULL PRIMARY KEY,
  definition    BLOB,
  version       BIGINT NOT NULL DEFAULT 0,
  deleted       TINYINT NOT NULL DEFAULT 0,
  rebuild       BLOB,
  rebuild_error BLOB,
  seq           BIGINT NOT NULL DEFAULT 0,
  token         BIGINT NOT NULL DEFAULT 0,
  tally         BLOB,
  last_arrival  BIGINT NOT NULL DEFAULT 0,
  changed_from  BIGINT,
  loose_blocks  BIGINT NOT NULL DEFAULT 0,
  KEY series_by_version (version)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS ledger (
  sign_code   VARBINARY(200) NOT NULL,
  position    BIGINT NOT NULL,
  entries     INT NOT NULL,
  corrections INT NOT NULL,
  min_time    BIGINT NOT NULL,
  max_time    BIGINT NOT NULL,
  min_arrival BIGINT NOT NULL,
  max_arrival BIGINT NOT NULL,
  bytes       INT NOT NULL,
  ids         MEDIUMBLOB NOT NULL,
  data        MEDIUMBLOB NOT NULL,
  PRIMARY KEY (sign_code, position)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS rollups (
  sign_code    VARBINARY(200) NOT NULL,
  granularity  VARCHAR(5) NOT NULL,
  bucket_start DATETIME NOT NULL,
  bucket_label VARCHAR(32) NOT NULL,
  `value`      DECIMAL(65, 30),
  `count`      BIGINT NOT NULL,
  `sum`        DECIMAL(65, 30) NOT NULL,
  `min`        DECIMAL(65, 30),
  `max`        DECIMAL(65, 30),
  changed_at   BIGINT NOT NULL,
  state        MEDIUMBLOB NOT NULL,
  PRIMARY KEY (sign_code, granularity, bucket_start)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS group_rollups (
  sign_code    VARBINARY(200) NOT NULL,
  granularity  VARCHAR(5) NOT NULL,
  bucket_start DATETIME NOT NULL,
  bucket_label VARCHAR(32) NOT NULL,
  dimensions   VARCHAR(2048) NOT NULL,
  `value`      DECIMAL(65, 30),
  `count`      BIGINT NOT NULL,
  `sum`        DECIMAL(65, 30) NOT NULL,
  `min`        DECIMAL(65, 30),
  `max`        DECIMAL(65, 30),
  changed_at   BIGINT NOT NULL,
  group_key    VARBINARY(2048) NOT NULL,
  state        MEDIUMBLOB NOT NULL,
  PRIMARY KEY (sign_code, granularity, bucket_start, group_key),
  KEY group_rollups_by_group (sign_code, group_key, granularity, bucket_start)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS group_terms (
  sign_code VARBINARY(200) NOT NULL,
  term      BIGINT NOT NULL,
  group_key VARBINARY(2048) NOT NULL,
  PRIMARY KEY (sign_code, term, group_key)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS members (
  sign_code    VARBINARY(200) NOT NULL,
  granularity  VARCHAR(5) NOT NULL,
  bucket_start DATETIME NOT NULL,
  group_key    VARBINARY(2048) NOT NULL,
  part         INT NOT NULL,
  data         MEDIUMBLOB NOT NULL,
  PRIMARY KEY (sign_code, granularity, bucket_start, group_key, part)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS rejects (
  id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  sign_code  VARBINARY(200) NOT NULL,
  journal    BIGINT NOT NULL,
  pos        BIGINT NOT NULL,
  place      BIGINT NOT NULL,
  arrival    BIGINT NOT NULL,
  message_id BLOB NOT NULL,
  reason     BLOB NOT NULL,
  event      MEDIUMBLOB,
  UNIQUE KEY rejects_by_origin (sign_code, journal, pos, place),
  KEY rejects_by_series (sign_code, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS plugin_modules (
  sha256 VARBINARY(64) NOT NULL PRIMARY KEY,
  wasm   MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS plugins (
  name        VARBINARY(200) NOT NULL PRIMARY KEY,
  sha256      VARBINARY(64) NOT NULL,
  bytes       BIGINT NOT NULL,
  uploaded_at BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS nodes (
  id     VARBINARY(64) NOT NULL PRIMARY KEY,
  report BLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS reconciliations (
  id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  scheduled   TINYINT NOT NULL,
  started_at  BIGINT NOT NULL,
  report      MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;
