-- Times are UTC. Names are binary so that they compare as RabbitMQ compares them.
-- JSON is kept in blobs because MySQL's JSON type rewrites numbers and key order.

-- +goose NO TRANSACTION
-- +goose Up

-- One row. Changes to jobs and calendars take turns by locking it.
CREATE TABLE IF NOT EXISTS installation (
  id    TINYINT NOT NULL PRIMARY KEY,
  name  VARCHAR(64) NOT NULL,
  edits BIGINT NOT NULL DEFAULT 0
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_bin;

INSERT IGNORE INTO installation (id, name) VALUES (1, CONCAT('belfry-', UUID()));

CREATE TABLE IF NOT EXISTS jobs (
  id         BIGINT NOT NULL PRIMARY KEY,
  name       VARBINARY(100) NOT NULL,
  version    BIGINT NOT NULL,
  source     VARBINARY(200) NOT NULL,
  spec       MEDIUMBLOB NOT NULL,
  pause      BLOB NULL,
  -- The names of the jobs that come after this one, separated by spaces.
  dependents MEDIUMBLOB NOT NULL,
  deleted    BOOL NOT NULL,
  UNIQUE KEY by_name (name)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS calendars (
  name    VARBINARY(100) NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  source  VARBINARY(200) NOT NULL,
  spec    MEDIUMBLOB NOT NULL
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS triggers (
  id        BIGINT NOT NULL PRIMARY KEY,
  job_id    BIGINT NOT NULL,
  owner     VARBINARY(200) NOT NULL,
  name      VARBINARY(100) NOT NULL,
  version   BIGINT NOT NULL,
  spec      BLOB NOT NULL,
  calendar  VARBINARY(100) NOT NULL,
  payload   MEDIUMBLOB NULL,
  pause     BLOB NULL,
  filed     BOOL NOT NULL,
  next_slot DATETIME(3) NULL,
  due_at    DATETIME(3) NULL,
  last_slot DATETIME(3) NULL,
  last_run  DATETIME(3) NULL,
  runs      INT NOT NULL,
  awaiting  BOOL NOT NULL,
  parked    BLOB NULL,
  UNIQUE KEY by_name (job_id, owner, name),
  KEY by_due (due_at),
  KEY by_owner (owner, job_id, name),
  KEY by_calendar (calendar),
  KEY by_filed (filed, job_id),
  KEY by_parked (parked(1))
) ENGINE=InnoDB;

-- A row to lock while an owner's limits on a job are checked.
CREATE TABLE IF NOT EXISTS owners (
  owner        VARBINARY(200) NOT NULL,
  job_id       BIGINT NOT NULL,
  last_manual  DATETIME(6) NULL,
  booked_until DATETIME(6) NULL,
  touched_at   DATETIME(6) NOT NULL,
  PRIMARY KEY (owner, job_id),
  KEY by_touch (touched_at)
) ENGINE=InnoDB;
