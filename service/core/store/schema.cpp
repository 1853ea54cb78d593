#include "service/core/store/schema.h"

#include <SQLiteCpp/Transaction.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/text.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

constexpr std::int64_t application_id = 0x62657364;  // "besd"
// Reading every page of a larger store would delay the start; "besd check" does it at any size.
constexpr std::uintmax_t checked_at_start_up_to = 256 << 20;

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

void migrate(const Path& file, std::span<const char* const> migrations, size_t from) {
  Connection connection(file, SQLite::OPEN_READWRITE);
  SQLite::Transaction transaction(connection.database());
  for (const char* step : migrations.subspan(from)) connection.database().exec(step);
  connection.database().exec(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, migrations.size()));
  transaction.commit();
}

// Made aside and renamed, so that a store with no tables is always a damaged one, never a new one.
void create_store(const Path& file, std::span<const char* const> migrations) {
  const Path draft = file.string() + ".new";
  for (const char* suffix : {".new-journal", "-wal", "-shm"}) std::filesystem::remove(file.string() + suffix);
  open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  migrate(draft, migrations, 0);
  std::filesystem::rename(draft, file);
  sync_folder(file.parent_path());
}

[[noreturn]] void refuse_damaged(const Path& file, std::string_view damage) {
  fail("the store {} is damaged ({}) and was left untouched; restore it from a backup", file.string(),
       printable(damage));
}

// A full disk or a missing permission must not send an operator to the backups.
std::string damage_in(const Path& file, const StoreFailure& failure) {
  if (failure.code != SQLITE_CORRUPT && failure.code != SQLITE_NOTADB)
    fail("cannot read the store {}: {}; is its disk full or read-only?", file.string(), failure.what());
  return failure.what();
}

size_t format_of(const Path& file) {
  open_file(file, O_RDONLY);  // For a clearer message than SQLite's.
  try {
    Connection connection(file, SQLite::OPEN_READONLY);
    if (connection.number("PRAGMA application_id") != application_id)
      refuse_damaged(file, "it is not a besd store");
    return connection.number("PRAGMA user_version");
  } catch (const StoreFailure& failure) {
    refuse_damaged(file, damage_in(file, failure));
  }
}

}  // namespace

std::span<const char* const> store_migrations() {
  static constexpr std::array migrations{format_1};
  return migrations;
}

void prepare_store(const Path& file, std::span<const char* const> migrations) {
  if (!std::filesystem::exists(file)) create_store(file, migrations);
  const size_t format = format_of(file);
  if (format > migrations.size()) {
    fail("the store {} has format {}, from a newer besd (this one reads up to {}), and was left untouched",
         file.string(), format, migrations.size());
  }
  if (format < migrations.size() || std::filesystem::file_size(file) <= checked_at_start_up_to) {
    if (const auto damage = find_damage(file)) refuse_damaged(file, *damage);
  }
  if (format < migrations.size()) migrate(file, migrations, format);
}

std::optional<std::string> find_damage(const Path& file) {
  try {
    Connection connection(file, SQLite::OPEN_READONLY);
    Rows rows = connection.query("PRAGMA quick_check(1)");
    return rows.next() && rows.text(0) != "ok" ? std::optional(rows.text(0)) : std::nullopt;
  } catch (const StoreFailure& failure) {
    return damage_in(file, failure);
  }
}

void back_up_store(const Path& file, const Path& copy) {
  if (!std::filesystem::exists(file))
    fail("there is no store at {}; give --state or --config", file.string());
  const Descriptor made = open_file(copy, O_WRONLY | O_CREAT | O_EXCL);
  try {
    Connection(file, SQLite::OPEN_READONLY).run("VACUUM INTO ?", {copy.string()});
    checked(fsync(made.get()), "cannot write");
  } catch (const std::exception& error) {
    std::filesystem::remove(copy);
    fail("the backup to {} failed: {}", copy.string(), error.what());
  }
}

}  // namespace besd
