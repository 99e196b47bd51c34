-- +goose NO TRANSACTION
-- +goose Up

-- Live parts are in active_runs. Finished ones are kept apart, since they are only
-- ever read by their run, whose id theirs begin with.
CREATE TABLE IF NOT EXISTS finished_parts (
  id           BINARY(16) NOT NULL PRIMARY KEY,
  job_id       BIGINT NOT NULL,
  lane         BIGINT NOT NULL,
  trigger_name VARBINARY(100) NOT NULL,
  owner        VARBINARY(200) NOT NULL,
  cause        VARCHAR(16) NOT NULL,
  state        ENUM('succeeded', 'failed', 'cancelled', 'expired') NOT NULL,
  queue        VARBINARY(255) NOT NULL,
  payload      MEDIUMBLOB NULL,
  details      MEDIUMBLOB NOT NULL,
  scheduled_at DATETIME(3) NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

-- What mappers have emitted, until it has been made into parts.
CREATE TABLE IF NOT EXISTS subtasks (
  run_id   BINARY(16) NOT NULL,
  emission BIGINT NOT NULL,
  first    INT NOT NULL,
  count    INT NOT NULL,
  payloads MEDIUMBLOB NOT NULL,
  PRIMARY KEY (run_id, emission, first)
) ENGINE=InnoDB;

-- run_id is the whole run's, so that one range holds the lines of all its parts in order.
CREATE TABLE IF NOT EXISTS run_logs (
  id       BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  run_id   BINARY(16) NOT NULL,
  part     INT NOT NULL,
  epoch    INT NOT NULL,
  hop      INT NOT NULL,
  sequence INT NOT NULL,
  attempt  INT NOT NULL,
  content  MEDIUMBLOB NOT NULL,
  UNIQUE KEY by_entry (run_id, part, epoch, hop, sequence),
  KEY by_run (run_id)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS run_progress (
  run_id   BINARY(16) NOT NULL PRIMARY KEY,
  progress BLOB NOT NULL
) ENGINE=InnoDB;
