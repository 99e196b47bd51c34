-- +goose NO TRANSACTION
-- +goose Up

-- How many runs ended and how late they had started, for the console's charts.
-- Job 0 stands for all jobs and has a row a minute; each job has a row an hour.
CREATE TABLE IF NOT EXISTS activity (
  job_id    BIGINT NOT NULL,
  period    DATETIME NOT NULL,
  succeeded BIGINT NOT NULL,
  failed    BIGINT NOT NULL,
  other     BIGINT NOT NULL,
  -- The runs whose lateness is known, and its sum and maximum in milliseconds.
  timed     BIGINT NOT NULL,
  late_sum  BIGINT NOT NULL,
  late_max  BIGINT NOT NULL,
  PRIMARY KEY (job_id, period),
  KEY by_period (period),
  KEY by_failed (failed)
) ENGINE=InnoDB;
