-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS nodes (
  id         VARBINARY(100) NOT NULL PRIMARY KEY,
  version    VARBINARY(100) NOT NULL,
  started_at DATETIME(6) NOT NULL,
  seen_at    DATETIME(6) NOT NULL,
  -- The last tick that this node recorded; null while it is not reading results.
  heard_at   DATETIME(6) NULL,
  -- The node's clock less the database's, in nanoseconds.
  clock_skew BIGINT NOT NULL
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS workers (
  id          VARBINARY(200) NOT NULL PRIMARY KEY,
  heartbeat   MEDIUMBLOB NOT NULL,
  known_since DATETIME(6) NOT NULL,
  seen_at     DATETIME(6) NOT NULL,
  alive_until DATETIME(6) NOT NULL,
  gone        BOOL NOT NULL,
  stacks      MEDIUMBLOB NULL,
  KEY by_life (alive_until)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tokens (
  hash       BINARY(32) NOT NULL PRIMARY KEY,
  name       VARBINARY(100) NOT NULL,
  role       VARCHAR(16) NOT NULL,
  jobs       VARBINARY(200) NOT NULL,
  owner      VARBINARY(200) NOT NULL,
  created_at DATETIME(6) NOT NULL,
  expires_at DATETIME(6) NULL,
  UNIQUE KEY by_name (name),
  KEY by_expiry (expires_at)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

CREATE TABLE IF NOT EXISTS audit_entries (
  id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  at         DATETIME(6) NOT NULL,
  actor      VARBINARY(400) NOT NULL,
  action     VARCHAR(32) NOT NULL,
  job        VARBINARY(100) NOT NULL,
  owner      VARBINARY(200) NOT NULL,
  object     VARBINARY(500) NOT NULL,
  old_value  MEDIUMBLOB NULL,
  new_value  MEDIUMBLOB NULL,
  KEY by_time (at),
  KEY by_job (job),
  KEY by_owner (owner)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;
