-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS channels (
  name       VARBINARY(100) NOT NULL PRIMARY KEY,
  -- It holds the channel's secrets as they are, since sending needs them.
  spec       BLOB NOT NULL,
  created_at DATETIME(6) NOT NULL
) ENGINE=InnoDB;

-- What happened to runs, written as they end and not yet gathered into alerts.
CREATE TABLE IF NOT EXISTS incidents (
  id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  document BLOB NOT NULL
) ENGINE=InnoDB;

-- Trouble that has been reported and has not ended.
CREATE TABLE IF NOT EXISTS episodes (
  occasion VARCHAR(16) NOT NULL,
  job_id   BIGINT NOT NULL,
  lane     BIGINT NOT NULL,
  since    DATETIME(6) NOT NULL,
  PRIMARY KEY (occasion, job_id, lane),
  KEY by_time (since)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

-- One message to one channel.
CREATE TABLE IF NOT EXISTS alerts (
  id         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  channel    VARBINARY(100) NOT NULL,
  state      ENUM('gathering', 'sending', 'sent', 'abandoned') NOT NULL,
  created_at DATETIME(6) NOT NULL,
  news_at    DATETIME(6) NULL,
  sealed_at  DATETIME(6) NULL,
  -- When to try next, or when the last try ended.
  send_at    DATETIME(6) NOT NULL,
  tries      INT NOT NULL,
  error      BLOB NOT NULL,
  KEY by_state (state, created_at),
  KEY by_seal (channel, sealed_at)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

CREATE TABLE IF NOT EXISTS alert_items (
  alert_id     BIGINT NOT NULL,
  job          VARBINARY(100) NOT NULL,
  occasion     VARCHAR(16) NOT NULL,
  times        BIGINT NOT NULL,
  first_at     DATETIME(6) NOT NULL,
  last_at      DATETIME(6) NOT NULL,
  run_id       VARCHAR(32) NOT NULL,
  trigger_name VARBINARY(100) NOT NULL,
  reason       BLOB NOT NULL,
  PRIMARY KEY (alert_id, job, occasion)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

-- Events that the broker has not confirmed.
CREATE TABLE IF NOT EXISTS events (
  id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  job_id   BIGINT NOT NULL,
  due_at   DATETIME(6) NOT NULL,
  document MEDIUMBLOB NOT NULL,
  KEY by_due (due_at)
) ENGINE=InnoDB;
