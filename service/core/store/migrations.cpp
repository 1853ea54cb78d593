// Every format that the store has had, each as the step from the format before. A released step is never
// edited.
#include <array>

#include "service/core/store/schema.h"

namespace besd {

namespace {

constexpr const char* format_1 = R"(
CREATE TABLE activity (
  id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, account TEXT NOT NULL, name TEXT, project TEXT,
  steps INTEGER NOT NULL, submitted INTEGER NOT NULL,
  change INTEGER NOT NULL, state INTEGER NOT NULL, phase INTEGER NOT NULL, cancel_requested INTEGER NOT NULL,
  started INTEGER, ended INTEGER, exit_code INTEGER, reason TEXT, reason_text TEXT, nodes TEXT, local_id TEXT,
  scheduler_key TEXT, processors INTEGER, wall_time INTEGER, user_time INTEGER, system_time INTEGER,
  peak_memory INTEGER);
CREATE INDEX activity_by_owner ON activity (owner);
CREATE INDEX activity_by_account ON activity (account);
CREATE INDEX activity_by_name ON activity (name) WHERE name IS NOT NULL;
CREATE INDEX activity_by_state ON activity (state);
CREATE INDEX activity_by_change ON activity (change);
CREATE INDEX activity_by_end ON activity (ended) WHERE ended IS NOT NULL;
CREATE INDEX activity_by_scheduler_key ON activity (scheduler_key) WHERE scheduler_key IS NOT NULL;
CREATE INDEX activity_awaiting ON activity (submitted) WHERE phase = 0;

-- The large parts, for activities that were submitted to us.
CREATE TABLE job (
  id INTEGER PRIMARY KEY, token TEXT NOT NULL, jobs_folder TEXT NOT NULL, submit_key TEXT, digest TEXT,
  spec BLOB NOT NULL, document TEXT NOT NULL);
CREATE UNIQUE INDEX job_by_submit_key ON job (submit_key) WHERE submit_key IS NOT NULL;

-- What an activity can have several of: 0 a project, 1 a node, 2 an awaited file that has arrived.
CREATE TABLE label (id INTEGER, kind INTEGER, value TEXT, PRIMARY KEY (id, kind, value)) WITHOUT ROWID;
CREATE INDEX label_by_value ON label (kind, value, id);

CREATE TABLE tally (owner TEXT, state INTEGER, count INTEGER NOT NULL, PRIMARY KEY (owner, state)) WITHOUT ROWID;

-- Bounds for each block of 1024 ids. An index on a time would not give id order; with these,
-- a range skips the blocks that cannot match and reads the rest in order. Bounds only widen.
CREATE TABLE span (
  block INTEGER PRIMARY KEY, first_submitted INTEGER, last_submitted INTEGER, first_started INTEGER,
  first_ended INTEGER, last_ended INTEGER, last_change INTEGER);

CREATE TABLE node (name TEXT, source INTEGER, inventory TEXT NOT NULL, PRIMARY KEY (name, source)) WITHOUT ROWID;
CREATE TABLE service (change INTEGER NOT NULL, accepting INTEGER NOT NULL);
INSERT INTO service VALUES (0, 1);

CREATE VIEW count_activity AS SELECT owner, state, submitted, started, ended, change, id FROM activity;
CREATE TRIGGER on_count INSTEAD OF INSERT ON count_activity BEGIN
  INSERT INTO tally VALUES (new.owner, new.state, 1) ON CONFLICT DO UPDATE SET count = count + 1;
  INSERT INTO span VALUES (new.id / 1024, new.submitted, new.submitted, ifnull(new.started, 1 << 62),
                           ifnull(new.ended, 1 << 62), ifnull(new.ended, 0), new.change)
    ON CONFLICT DO UPDATE SET
      first_submitted = min(first_submitted, excluded.first_submitted),
      last_submitted = max(last_submitted, excluded.last_submitted),
      first_started = min(first_started, excluded.first_started),
      first_ended = min(first_ended, excluded.first_ended),
      last_ended = max(last_ended, excluded.last_ended),
      last_change = max(last_change, excluded.last_change);
  UPDATE service SET change = max(change, new.change);
END;
CREATE TRIGGER on_insert AFTER INSERT ON activity BEGIN
  INSERT INTO count_activity VALUES (new.owner, new.state, new.submitted, new.started, new.ended, new.change, new.id);
END;
CREATE TRIGGER on_update AFTER UPDATE ON activity BEGIN
  UPDATE tally SET count = count - 1 WHERE owner = old.owner AND state = old.state;
  INSERT INTO count_activity VALUES (new.owner, new.state, new.submitted, new.started, new.ended, new.change, new.id);
END;
CREATE TRIGGER on_delete AFTER DELETE ON activity BEGIN
  UPDATE tally SET count = count - 1 WHERE owner = old.owner AND state = old.state;
  DELETE FROM job WHERE id = old.id;
  DELETE FROM label WHERE id = old.id;
  DELETE FROM span WHERE block = old.id / 1024
    AND NOT EXISTS (SELECT 1 FROM activity WHERE id BETWEEN block * 1024 AND block * 1024 + 1023);
END;
)";

// The numbers are those of codes.h. requested_by is defined in schema.cpp, since a job's description is CBOR.
constexpr const char* format_2 = R"(
ALTER TABLE activity ADD COLUMN parent INTEGER;
ALTER TABLE activity ADD COLUMN array_index INTEGER;
ALTER TABLE activity ADD COLUMN requested_processors INTEGER;
ALTER TABLE activity ADD COLUMN requested_nodes INTEGER;
ALTER TABLE activity ADD COLUMN requested_memory INTEGER;
ALTER TABLE activity ADD COLUMN requested_gpus INTEGER;
ALTER TABLE activity ADD COLUMN requested_wall_time INTEGER;
ALTER TABLE activity ADD COLUMN backend TEXT;
ALTER TABLE activity ADD COLUMN backend_note TEXT;
ALTER TABLE activity ADD COLUMN estimated_start INTEGER;
ALTER TABLE activity ADD COLUMN elements INTEGER;
ALTER TABLE activity ADD COLUMN elements_finished INTEGER;
ALTER TABLE activity ADD COLUMN elements_failed INTEGER;
ALTER TABLE activity ADD COLUMN elements_cancelled INTEGER;
ALTER TABLE activity ADD COLUMN held INTEGER;
CREATE INDEX activity_by_parent ON activity (parent) WHERE parent IS NOT NULL;
CREATE INDEX activity_by_local_id ON activity (local_id) WHERE local_id IS NOT NULL;

ALTER TABLE job ADD COLUMN media_type TEXT NOT NULL DEFAULT 'application/jsdl+xml';
CREATE INDEX job_by_token ON job (token);

-- The activity id waits for after_id. The row goes once the wait is over.
CREATE TABLE dependency (
  id INTEGER, after_id INTEGER, must_finish INTEGER NOT NULL, PRIMARY KEY (id, after_id)) WITHOUT ROWID;
CREATE INDEX dependency_by_after_id ON dependency (after_id);
CREATE TRIGGER on_delete_dependencies AFTER DELETE ON activity BEGIN
  DELETE FROM dependency WHERE id = old.id;
END;

ALTER TABLE service ADD COLUMN epoch TEXT;
UPDATE service SET epoch = lower(hex(randomblob(16)));

-- Every change to an activity sets its change number. The steps below do not, and need no recounting.
DROP TRIGGER on_update;
CREATE TRIGGER on_update AFTER UPDATE OF change ON activity BEGIN
  UPDATE tally SET count = count - 1 WHERE owner = old.owner AND state = old.state;
  INSERT INTO count_activity VALUES (new.owner, new.state, new.submitted, new.started, new.ended, new.change, new.id);
END;

-- Only Slurm gave ids. A job with neither an id nor a node shows no sign, and goes to whichever back end runs.
UPDATE activity SET backend = iif(local_id IS NOT NULL, 'slurm', 'local')
  WHERE local_id IS NOT NULL OR nodes IS NOT NULL;

-- Format 1 submitted a job held, and then released it. Once that had worked, the reason was Slurm's own.
UPDATE activity SET backend_note = 'awaits-release'
  WHERE state IN (0, 1) AND phase = 2 AND ifnull(reason_text, '') NOT LIKE 'Slurm: %' AND id IN (SELECT id FROM job);

WITH asked AS MATERIALIZED (SELECT id, requested_by(spec) AS figures FROM job)
UPDATE activity SET
    requested_processors = json_extract(figures, '$[0]'), requested_nodes = json_extract(figures, '$[1]'),
    requested_memory = json_extract(figures, '$[2]'), requested_gpus = json_extract(figures, '$[3]'),
    requested_wall_time = json_extract(figures, '$[4]')
  FROM asked WHERE asked.id = activity.id;
)";

constexpr const char* format_3 = R"(
ALTER TABLE activity ADD COLUMN measured_as TEXT;
ALTER TABLE activity ADD COLUMN memory INTEGER;
ALTER TABLE activity ADD COLUMN gpus INTEGER;
ALTER TABLE activity ADD COLUMN time_limit INTEGER;
ALTER TABLE activity ADD COLUMN chose_memory INTEGER;
ALTER TABLE activity ADD COLUMN allocated_time INTEGER;
ALTER TABLE activity ADD COLUMN peak_memory_with_cache INTEGER;
ALTER TABLE activity ADD COLUMN gpu_time INTEGER;
ALTER TABLE activity ADD COLUMN peak_gpu_memory INTEGER;
ALTER TABLE activity ADD COLUMN processors_measured_for INTEGER;
ALTER TABLE activity ADD COLUMN memory_measured_for INTEGER;
ALTER TABLE activity ADD COLUMN gpus_measured_for INTEGER;
ALTER TABLE activity ADD COLUMN idle_nodes INTEGER;
ALTER TABLE activity ADD COLUMN idle_gpus INTEGER;
ALTER TABLE activity ADD COLUMN waste INTEGER;
CREATE INDEX activity_wasting ON activity (id) WHERE waste > 0;

-- A shepherd has always counted the whole job's processor time. A batch script missed the job's steps.
UPDATE activity SET gpus = requested_gpus,
    processors_measured_for = iif(backend = 'local' AND user_time IS NOT NULL, wall_time, NULL)
  WHERE processors IS NOT NULL;

-- One row for each time that a job held its nodes. These outlive their activities.
CREATE TABLE payer (
  id INTEGER PRIMARY KEY, account TEXT NOT NULL, owner TEXT NOT NULL, project TEXT NOT NULL,
  UNIQUE (account, owner, project));
CREATE TABLE run (
  ended INTEGER, id INTEGER, started INTEGER NOT NULL, payer INTEGER NOT NULL, processors INTEGER NOT NULL,
  gpus INTEGER, allocated_time INTEGER NOT NULL, processor_time INTEGER, processors_measured_for INTEGER,
  gpu_time INTEGER, gpus_measured_for INTEGER, PRIMARY KEY (ended, id)) WITHOUT ROWID;
-- It bounds the search for the runs that began before some time.
ALTER TABLE service ADD COLUMN longest_run INTEGER NOT NULL DEFAULT 0;

CREATE VIEW count_run AS SELECT id, wall_time FROM activity;
CREATE TRIGGER on_count_run INSTEAD OF INSERT ON count_run BEGIN
  INSERT OR IGNORE INTO payer (account, owner, project)
    SELECT account, owner, ifnull(project, '') FROM activity WHERE id = new.id;
  INSERT OR IGNORE INTO run
    SELECT a.started + new.wall_time, a.id, a.started, payer.id, a.processors, a.gpus,
           ifnull(a.allocated_time, new.wall_time), a.user_time + ifnull(a.system_time, 0),
           a.processors_measured_for, a.gpu_time, a.gpus_measured_for
      FROM activity a JOIN payer
        ON payer.account = a.account AND payer.owner = a.owner AND payer.project = ifnull(a.project, '')
      WHERE a.id = new.id AND a.started IS NOT NULL AND a.processors IS NOT NULL;
  UPDATE service SET longest_run = new.wall_time WHERE longest_run < new.wall_time;
END;
CREATE TRIGGER on_run_found AFTER INSERT ON activity WHEN new.wall_time IS NOT NULL BEGIN
  INSERT INTO count_run VALUES (new.id, new.wall_time);
END;
CREATE TRIGGER on_run_ended AFTER UPDATE OF wall_time ON activity WHEN old.wall_time IS NULL BEGIN
  INSERT INTO count_run SELECT new.id, new.wall_time WHERE new.wall_time IS NOT NULL;
END;
INSERT INTO count_run SELECT id, wall_time FROM activity WHERE wall_time IS NOT NULL;
)";

// handovers_in is defined in schema.cpp. An owner that starts with 2 is an account, whose job has no folder.
constexpr const char* format_4 = R"(
ALTER TABLE activity ADD COLUMN files TEXT;
ALTER TABLE activity ADD COLUMN file_bytes INTEGER;
CREATE INDEX activity_by_files ON activity (files) WHERE files IS NOT NULL;
CREATE INDEX activity_unmeasured ON activity (account)
  WHERE ended IS NOT NULL AND files IS NULL AND owner NOT GLOB '2*';

-- The activity id takes files from from_id.
CREATE TABLE handover (id INTEGER, from_id INTEGER, PRIMARY KEY (id, from_id)) WITHOUT ROWID;
CREATE INDEX handover_by_from_id ON handover (from_id);
INSERT OR IGNORE INTO handover
  SELECT job.id, source.value FROM activity JOIN job USING (id), json_each(handovers_in(spec)) source
    WHERE state IN (0, 1);

-- The ids of the activities that were deleted for their age, as ranges.
CREATE TABLE expired (first INTEGER PRIMARY KEY, last INTEGER NOT NULL);

-- What each job takes in the store, with its elements, and the sum for each owner.
CREATE TABLE job_size (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, bytes INTEGER NOT NULL);
CREATE TABLE owner_size (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
CREATE TRIGGER on_job_size AFTER INSERT ON job_size BEGIN
  INSERT INTO owner_size VALUES (new.owner, new.bytes) ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
END;
INSERT INTO job_size
  SELECT id, owner, length(spec) + length(CAST(document AS BLOB)) + 500 * (1 + ifnull(elements, 0))
    FROM job JOIN activity USING (id);

CREATE TRIGGER on_delete_sizes AFTER DELETE ON activity BEGIN
  UPDATE owner_size SET bytes = bytes - ifnull((SELECT bytes FROM job_size WHERE id = old.id), 0)
    WHERE owner = old.owner;
  DELETE FROM job_size WHERE id = old.id;
  DELETE FROM handover WHERE id = old.id;
END;
)";

constexpr const char* format_5 = R"(
ALTER TABLE activity ADD COLUMN in_partition TEXT;
ALTER TABLE activity ADD COLUMN listed_needs TEXT;
ALTER TABLE activity ADD COLUMN listed_output TEXT;
ALTER TABLE activity ADD COLUMN listed_error TEXT;
)";

constexpr const char* format_6 = R"(
ALTER TABLE activity ADD COLUMN qos TEXT;
ALTER TABLE activity ADD COLUMN source TEXT;
ALTER TABLE activity ADD COLUMN notifies INTEGER;
ALTER TABLE activity ADD COLUMN why_cancelled TEXT;
ALTER TABLE activity ADD COLUMN queued INTEGER;
ALTER TABLE activity ADD COLUMN gpu_model TEXT;
ALTER TABLE activity ADD COLUMN node_count INTEGER;
ALTER TABLE activity ADD COLUMN processors_per_core INTEGER;
ALTER TABLE activity ADD COLUMN usable_processors INTEGER;
ALTER TABLE activity ADD COLUMN most_memory_per_processor INTEGER;
ALTER TABLE activity ADD COLUMN gets_whole_nodes INTEGER;
ALTER TABLE activity ADD COLUMN processor_option TEXT;
ALTER TABLE activity ADD COLUMN memory_option TEXT;
ALTER TABLE activity ADD COLUMN gpu_option TEXT;
ALTER TABLE activity ADD COLUMN asked_gpu_model TEXT;
ALTER TABLE activity ADD COLUMN asked_processors INTEGER;
ALTER TABLE activity ADD COLUMN asked_tasks INTEGER;
ALTER TABLE activity ADD COLUMN asked_gpus INTEGER;
ALTER TABLE activity ADD COLUMN asked_memory_amount INTEGER;
ALTER TABLE activity ADD COLUMN is_exclusive INTEGER;
ALTER TABLE activity ADD COLUMN is_heterogeneous INTEGER;
CREATE INDEX activity_by_in_partition ON activity (in_partition) WHERE in_partition IS NOT NULL;
CREATE INDEX activity_in_several_partitions ON activity (id) WHERE in_partition GLOB '*,*';
CREATE INDEX activity_by_qos ON activity (qos) WHERE qos IS NOT NULL;
CREATE INDEX activity_to_notify ON activity (change) WHERE notifies AND ended IS NOT NULL;
-- Advice needs the number of nodes, and names the options of whichever command a job came by.
UPDATE activity SET node_count = (SELECT count(*) FROM label WHERE id = activity.id AND kind = 1),
    processor_option = iif(owner GLOB '2*', NULL, 'cpus'), memory_option = iif(owner GLOB '2*', NULL, 'mem'),
    gpu_option = iif(owner GLOB '2*', NULL, 'gpu')
  WHERE waste > 0 OR ended IS NULL OR reason = 'out-of-memory';

DROP TRIGGER on_count_run;
CREATE TEMP TABLE old_payer AS SELECT * FROM payer;
DROP TABLE payer;
CREATE TABLE payer (
  id INTEGER PRIMARY KEY, account TEXT NOT NULL, owner TEXT NOT NULL, project TEXT NOT NULL,
  in_partition TEXT NOT NULL, qos TEXT NOT NULL, gpu_model TEXT NOT NULL,
  UNIQUE (account, owner, project, in_partition, qos, gpu_model));
INSERT INTO payer SELECT id, account, owner, project, '', '', '' FROM old_payer;
DROP TABLE old_payer;
INSERT OR IGNORE INTO payer (account, owner, project, in_partition, qos, gpu_model)
  SELECT DISTINCT p.account, p.owner, p.project, a.in_partition, '', ''
    FROM run JOIN payer p ON p.id = run.payer JOIN activity a ON a.id = run.id WHERE a.in_partition IS NOT NULL;
UPDATE run SET payer = better.id FROM activity a, payer p, payer better
  WHERE a.id = run.id AND p.id = run.payer
    AND (better.account, better.owner, better.project, better.in_partition) = (p.account, p.owner, p.project, a.in_partition);

-- A run that has no activity has the scheduler's number for its job, negated, as its id.
ALTER TABLE run ADD COLUMN usable_processors INTEGER;
ALTER TABLE run ADD COLUMN memory INTEGER;
ALTER TABLE run ADD COLUMN peak_memory INTEGER;
ALTER TABLE run ADD COLUMN memory_measured_for INTEGER;
ALTER TABLE run ADD COLUMN wait INTEGER;
ALTER TABLE run ADD COLUMN local_id TEXT;
-- The run has the times and the sizes that the scheduler's accounting has.
ALTER TABLE run ADD COLUMN is_recorded INTEGER;
UPDATE run SET local_id = a.local_id, memory = a.memory FROM activity a WHERE a.id = run.id;
UPDATE run SET peak_memory = a.peak_memory, memory_measured_for = a.memory_measured_for, wait = a.started - a.submitted
  FROM activity a WHERE a.id = run.id AND a.started = run.started;
CREATE INDEX run_by_local_id ON run (local_id);

-- If the accounting has been read first, its run gains the activity and what was measured.
CREATE TRIGGER on_count_run INSTEAD OF INSERT ON count_run BEGIN
  INSERT OR IGNORE INTO payer (account, owner, project, in_partition, qos, gpu_model)
    SELECT account, owner, ifnull(project, ''), ifnull(in_partition, ''), ifnull(qos, ''), ifnull(gpu_model, '')
      FROM activity WHERE id = new.id;
  INSERT OR IGNORE INTO run
    SELECT ifnull(r.ended, a.started + new.wall_time), a.id, ifnull(r.started, a.started), p.id,
           ifnull(r.processors, a.processors), ifnull(r.gpus, a.gpus),
           coalesce(r.allocated_time, a.allocated_time, new.wall_time),
           iif(a.processors_measured_for > 0, a.user_time + ifnull(a.system_time, 0), r.processor_time),
           iif(a.processors_measured_for > 0, a.processors_measured_for, r.processors_measured_for),
           a.gpu_time, a.gpus_measured_for, a.usable_processors, ifnull(r.memory, a.memory),
           iif(a.memory_measured_for > 0, a.peak_memory, r.peak_memory),
           iif(a.memory_measured_for > 0, a.memory_measured_for, r.memory_measured_for),
           ifnull(r.wait, max(0, a.started - ifnull(a.queued, a.submitted))), a.local_id, r.is_recorded
      FROM activity a
      JOIN payer p ON (p.account, p.owner, p.project, p.in_partition, p.qos, p.gpu_model) =
        (a.account, a.owner, ifnull(a.project, ''), ifnull(a.in_partition, ''), ifnull(a.qos, ''), ifnull(a.gpu_model, ''))
      LEFT JOIN run r ON r.local_id = a.local_id AND r.is_recorded AND (r.id = a.id OR r.id < 0)
        AND a.started BETWEEN r.started - 2000 AND max(r.started + 2000, r.ended - 1)
        AND (SELECT account FROM payer WHERE id = r.payer) = a.account
      WHERE a.id = new.id AND a.started IS NOT NULL AND a.processors IS NOT NULL
      ORDER BY abs(r.started - a.started) LIMIT 1
    ON CONFLICT DO UPDATE SET
      processor_time = excluded.processor_time, processors_measured_for = excluded.processors_measured_for,
      gpus = excluded.gpus, gpu_time = excluded.gpu_time, gpus_measured_for = excluded.gpus_measured_for,
      peak_memory = excluded.peak_memory, memory_measured_for = excluded.memory_measured_for;
  DELETE FROM run WHERE local_id = (SELECT local_id FROM activity WHERE id = new.id) AND id < 0
    AND EXISTS (SELECT 1 FROM run own WHERE own.ended = run.ended AND own.id = new.id AND own.started = run.started);
  UPDATE service SET longest_run = new.wall_time WHERE longest_run < new.wall_time;
END;

-- Whoever reads the accounting writes its runs.
DROP TRIGGER on_run_found;
CREATE TRIGGER on_run_found AFTER INSERT ON activity WHEN new.wall_time IS NOT NULL AND new.source IS NULL BEGIN
  INSERT INTO count_run VALUES (new.id, new.wall_time);
END;

-- The periods in which no job can have ended unseen: of kind 0 while the scheduler was watched, and of kind 1
-- where its accounting has been read. Earlier formats did not note their outages.
CREATE TABLE covered (kind INTEGER, since INTEGER, until INTEGER NOT NULL, PRIMARY KEY (kind, since)) WITHOUT ROWID;
INSERT INTO covered
  SELECT 0, since, until
    -- An outside job may have started long before the service came.
    FROM (SELECT min(iif(owner GLOB '2*', ended, started)) AS since, max(ended) AS until
            FROM run JOIN payer ON payer.id = run.payer)
    WHERE since IS NOT NULL;
UPDATE covered SET until = max(until, ifnull((SELECT max(last_submitted) FROM span), 0));
-- No record that ended before this time can still be on its way to the accounting.
ALTER TABLE service ADD COLUMN accounting_settled INTEGER;
)";

constexpr const char* format_7 = R"(
ALTER TABLE activity ADD COLUMN rerun_of INTEGER;
ALTER TABLE activity ADD COLUMN rerun_as INTEGER;
ALTER TABLE activity ADD COLUMN retries INTEGER;
ALTER TABLE activity ADD COLUMN retried INTEGER;
ALTER TABLE activity ADD COLUMN retry_reason TEXT;

-- The variables that an element has from its array's table, in CBOR.
CREATE TABLE element_row (id INTEGER PRIMARY KEY, variables BLOB NOT NULL);
CREATE TRIGGER on_delete_rows AFTER DELETE ON activity BEGIN
  DELETE FROM element_row WHERE id = old.id;
END;

-- The names of the owners' folders are made from it, so that nobody can guess them.
ALTER TABLE service ADD COLUMN folder_secret TEXT;
UPDATE service SET folder_secret = lower(hex(randomblob(16)));
-- An owner's cache of inputs is to be trimmed at the time `due`.
CREATE TABLE input_cache (
  owner_folder TEXT PRIMARY KEY, owner TEXT NOT NULL, account TEXT NOT NULL, due INTEGER NOT NULL,
  bytes INTEGER) WITHOUT ROWID;
CREATE INDEX input_cache_by_due ON input_cache (due);
CREATE TABLE data_set (
  owner_folder TEXT, id TEXT, owner TEXT NOT NULL, account TEXT NOT NULL, name TEXT NOT NULL,
  state TEXT NOT NULL, bytes INTEGER, files INTEGER, used INTEGER NOT NULL, PRIMARY KEY (owner_folder, id));
CREATE INDEX data_set_by_owner ON data_set (owner);
CREATE INDEX data_set_by_used ON data_set (used);
)";

constexpr const char* format_8 = R"(
ALTER TABLE activity ADD COLUMN unconfirmed INTEGER;
ALTER TABLE activity ADD COLUMN withdrawn INTEGER;
ALTER TABLE activity ADD COLUMN moved_from TEXT;
ALTER TABLE activity ADD COLUMN moved_to TEXT;
ALTER TABLE activity ADD COLUMN copy_id TEXT;
ALTER TABLE activity ADD COLUMN successor TEXT;
)";

}  // namespace

std::span<const char* const> store_migrations() {
  static constexpr std::array migrations{format_1, format_2, format_3, format_4,
                                         format_5, format_6, format_7, format_8};
  return migrations;
}

}  // namespace besd
