#include "service/core/history/history_file.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "common/failure.h"
#include "common/log.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

constexpr int history_format = 1;

constexpr const char* history_tables = R"(
-- Whatever many frames share: nodes' names, inventories and reasons, and the list of metrics.
CREATE TABLE text (id INTEGER PRIMARY KEY AUTOINCREMENT, value TEXT NOT NULL UNIQUE, last_used INTEGER NOT NULL);
-- A frame is all nodes at one time, and stands for the time up to `until`. Coarse ones are kept for longer.
CREATE TABLE frame (
  id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, until INTEGER NOT NULL, is_coarse INTEGER NOT NULL,
  sums TEXT NOT NULL);
CREATE INDEX frame_by_time ON frame (time);
CREATE INDEX fine_frame_by_time ON frame (time) WHERE NOT is_coarse;
CREATE TABLE shard (id INTEGER PRIMARY KEY, rows BLOB NOT NULL);
-- A restored store can give an id out again, so the time of submission is part of a job's name.
CREATE TABLE meter (id INTEGER PRIMARY KEY, submitted INTEGER NOT NULL, saved INTEGER NOT NULL, meter BLOB NOT NULL);
CREATE INDEX meter_by_saved ON meter (saved);
)";

bool tells_of_damage(int sqlite_code) {
  return sqlite_code == SQLITE_CORRUPT || sqlite_code == SQLITE_NOTADB;
}

void check_format(Connection& connection) {
  if (connection.number("PRAGMA user_version") > history_format) fail("it was written by a newer besd");
}

}  // namespace

std::unique_ptr<Connection> HistoryFile::read() const {
  auto connection = std::make_unique<Connection>(settings_.file, SQLite::OPEN_READONLY);
  connection->run("BEGIN");
  check_format(*connection);
  return connection;
}

void HistoryFile::write(const std::function<void(Connection&)>& change) {
  try {
    if (!writer_ || !std::filesystem::exists(settings_.file)) open();
    writer_->run("BEGIN IMMEDIATE");
    change(*writer_);
    writer_->run("COMMIT");
  } catch (const std::exception& error) {
    // Closing rolls back.
    writer_.reset();
    const auto* ours = dynamic_cast<const StoreFailure*>(&error);
    const auto* libraries = dynamic_cast<const SQLite::Exception*>(&error);
    if (ours != nullptr && tells_of_damage(ours->code)) discard();
    if (libraries != nullptr && tells_of_damage(libraries->getErrorCode())) discard();
    throw;
  }
}

bool HistoryFile::is_too_large(Connection& connection) const {
  const std::int64_t pages =
      connection.number("PRAGMA page_count") - connection.number("PRAGMA freelist_count");
  return pages * connection.number("PRAGMA page_size") > settings_.most_bytes;
}

void HistoryFile::check_room() const {
  const std::filesystem::space_info disk = std::filesystem::space(settings_.file.parent_path());
  const std::uintmax_t kept_free = std::clamp<std::uintmax_t>(disk.capacity / 20, 64 << 20, 256 << 20);
  if (disk.available < kept_free)
    fail("its disk has less than {} free, which is left for jobs",
         human_bytes(static_cast<double>(kept_free)));
}

void HistoryFile::open() {
  writer_.reset();
  ++generation_;
  if (!std::filesystem::exists(settings_.file)) {
    check_room();
    // A log that has outlived its file would be taken for the new file's log.
    for (const char* suffix : {"-wal", "-shm"}) std::filesystem::remove(settings_.file.string() + suffix);
    open_file(settings_.file, O_WRONLY | O_CREAT);
  }
  auto connection = std::make_unique<Connection>(settings_.file, SQLite::OPEN_READWRITE);
  check_format(*connection);
  SQLite::Database& database = connection->database();
  // A row is a kilobyte or two, so small pages would stay half empty. A power cut may cost the last minutes.
  database.exec("PRAGMA page_size = 32768; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  database.exec("PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 16777216");
  if (connection->number("PRAGMA user_version") == 0)
    database.exec(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT", history_tables, history_format));
  writer_ = std::move(connection);
}

void HistoryFile::discard() {
  const Path kept = settings_.file.string() + ".damaged";
  log_error("{} is damaged; it is now {}, and the history begins anew", settings_.file.string(),
            kept.string());
  std::filesystem::rename(settings_.file, kept);
}

}  // namespace besd
