-- A run is in exactly one of three tables, by its state. So no hot query grows
-- with history, and a run that never waits pays for no index of the waiting.
-- An id starts with the scheduled time, which orders every index that ends in it.

-- +goose NO TRANSACTION
-- +goose Up

CREATE TABLE IF NOT EXISTS waiting_runs (
  id           BINARY(16) NOT NULL PRIMARY KEY,
  job_id       BIGINT NOT NULL,
  lane         BIGINT NOT NULL,
  trigger_name VARBINARY(100) NOT NULL,
  owner        VARBINARY(200) NOT NULL,
  cause        VARCHAR(16) NOT NULL,
  state        ENUM('waiting') NOT NULL,
  queue        VARBINARY(255) NOT NULL,
  payload      MEDIUMBLOB NULL,
  details      MEDIUMBLOB NOT NULL,
  scheduled_at DATETIME(3) NOT NULL,
  check_at     DATETIME(6) NULL,
  due_at       DATETIME(6) NOT NULL,
  patient      BOOL NOT NULL,
  KEY by_lane (job_id, patient, lane, due_at),
  KEY by_due (job_id, due_at),
  KEY by_owner (owner),
  KEY by_check (check_at)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

CREATE TABLE IF NOT EXISTS active_runs (
  id           BINARY(16) NOT NULL PRIMARY KEY,
  job_id       BIGINT NOT NULL,
  lane         BIGINT NOT NULL,
  trigger_name VARBINARY(100) NOT NULL,
  owner        VARBINARY(200) NOT NULL,
  cause        VARCHAR(16) NOT NULL,
  state        ENUM('pending', 'queued', 'running', 'retrying') NOT NULL,
  queue        VARBINARY(255) NOT NULL,
  payload      MEDIUMBLOB NULL,
  details      MEDIUMBLOB NOT NULL,
  scheduled_at DATETIME(3) NOT NULL,
  check_at     DATETIME(6) NOT NULL,
  KEY by_lane (job_id, lane),
  KEY by_check (state, queue, check_at)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

CREATE TABLE IF NOT EXISTS finished_runs (
  id           BINARY(16) NOT NULL PRIMARY KEY,
  job_id       BIGINT NOT NULL,
  lane         BIGINT NOT NULL,
  trigger_name VARBINARY(100) NOT NULL,
  owner        VARBINARY(200) NOT NULL,
  cause        VARCHAR(16) NOT NULL,
  state        ENUM('succeeded', 'failed', 'cancelled', 'expired', 'skipped', 'delivered') NOT NULL,
  queue        VARBINARY(255) NOT NULL,
  payload      MEDIUMBLOB NULL,
  details      MEDIUMBLOB NOT NULL,
  scheduled_at DATETIME(3) NOT NULL,
  -- For the run that began a flow, this is when the whole flow ended.
  ended_at     DATETIME(6) NOT NULL,
  KEY by_job (job_id, state),
  KEY by_state (state),
  KEY by_trigger (owner, trigger_name, job_id)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

-- The attempts that went wrong.
CREATE TABLE IF NOT EXISTS attempts (
  run_id  BINARY(16) NOT NULL,
  epoch   INT NOT NULL,
  hop     INT NOT NULL,
  details BLOB NOT NULL,
  PRIMARY KEY (run_id, epoch, hop)
) ENGINE=InnoDB;

-- Failed runs that nobody has replayed or discarded.
CREATE TABLE IF NOT EXISTS dead_letters (
  run_id BINARY(16) NOT NULL PRIMARY KEY,
  job_id BIGINT NOT NULL,
  owner  VARBINARY(200) NOT NULL,
  queue  VARBINARY(100) NOT NULL,
  epoch  INT NOT NULL,
  KEY by_job (job_id),
  KEY by_owner (owner)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS run_keys (
  job_id  BIGINT NOT NULL,
  owner   VARBINARY(200) NOT NULL,
  run_key VARBINARY(200) NOT NULL,
  run_id  BINARY(16) NOT NULL,
  PRIMARY KEY (job_id, owner, run_key),
  KEY by_run (run_id)
) ENGINE=InnoDB;

-- Cancelled tasks that may still be in the broker, to tell workers that connect later.
CREATE TABLE IF NOT EXISTS cancels (
  run_id    BINARY(16) NOT NULL PRIMARY KEY,
  epoch     INT NOT NULL,
  queue     VARBINARY(100) NOT NULL,
  queued_by DATETIME(6) NOT NULL,
  KEY by_queue (queue, queued_by)
) ENGINE=InnoDB;

-- Requests to attend to a run: to make or sum up its parts, or to do what its end sets off.
CREATE TABLE IF NOT EXISTS follow_ups (
  id     BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  run_id BINARY(16) NOT NULL,
  KEY by_run (run_id)
) ENGINE=InnoDB;
