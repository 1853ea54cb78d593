#include "service/core/store/schema.h"

#include <SQLiteCpp/Transaction.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/json.h"
#include "common/log.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

constexpr std::int64_t application_id = 0x62657364;  // "besd"
// Reading every page of a larger store would delay the start; "besd check" reads every page at any size.
constexpr std::uintmax_t checked_at_start_up_to = 256 << 20;

JobSpec spec_in(sqlite3_value* blob) {
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(blob));
  return decode_job_spec({bytes, static_cast<size_t>(sqlite3_value_bytes(blob))});
}

// For format 4: the ids of the activities that the job takes files from, as a JSON array.
void handovers_in(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  try {
    Json ids = Json::array();
    for (const Handover& handover : spec_in(arguments[0]).handovers) ids.push_back(handover.from);
    sqlite3_result_text(call, json_text(ids).c_str(), -1, SQLITE_TRANSIENT);
  } catch (const std::exception&) {
    sqlite3_result_null(call);  // A job whose description cannot be read will never take any files.
  }
}

// For format 2: the figures of Requested, as a JSON array.
void requested_by(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  try {
    const Requested asked = Requested::by(spec_in(arguments[0]));
    Json figures = Json::array({asked.processors, asked.nodes, asked.memory_bytes, asked.gpus});
    if (asked.wall_time) figures.push_back(asked.wall_time->count());
    sqlite3_result_text(call, json_text(figures).c_str(), -1, SQLITE_TRANSIENT);
  } catch (const std::exception&) {
    sqlite3_result_null(call);  // One unreadable description leaves only its own figures unknown.
  }
}

void migrate_file(const Path& file, std::span<const char* const> migrations, size_t from) {
  Connection connection(file, SQLite::OPEN_READWRITE);
  migrate(connection, migrations, from);
}

// The earlier release cannot read the new format, so this copy is the way back.
Path keep_old_format(const Path& file, size_t format) {
  Path copy = fmt::format("{}.format-{}", file.string(), format);
  const Path draft = copy.string() + ".new";
  std::filesystem::remove(draft);
  try {
    back_up_store(file, draft);
  } catch (const std::exception& error) {
    fail("the store {} was not upgraded, since it must be copied first: {}", file.string(), error.what());
  }
  std::filesystem::rename(draft, copy);
  sync_folder(file.parent_path());
  return copy;
}

// Made aside and renamed, so that a store with no tables is always a damaged store, never a new store.
void create_store(const Path& file, std::span<const char* const> migrations) {
  const Path draft = file.string() + ".new";
  for (const char* suffix : {".new-journal", "-wal", "-shm"}) std::filesystem::remove(file.string() + suffix);
  open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  migrate_file(draft, migrations, 0);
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

}  // namespace

size_t format_of_store(const Path& file) {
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

void migrate(Connection& connection, std::span<const char* const> migrations, size_t from) {
  SQLite::Database& database = connection.database();
  database.createFunction("requested_by", 1, true, nullptr, requested_by);
  database.createFunction("handovers_in", 1, true, nullptr, handovers_in);
  SQLite::Transaction transaction(database);
  for (const char* step : migrations.subspan(from)) database.exec(step);
  database.exec(fmt::format("PRAGMA application_id = {}", application_id));
  database.exec(fmt::format("PRAGMA user_version = {}", migrations.size()));
  transaction.commit();
}

void prepare_store(const Path& file, std::span<const char* const> migrations) {
  if (!std::filesystem::exists(file)) create_store(file, migrations);
  const size_t format = format_of_store(file);
  if (format > migrations.size()) {
    fail("the store {} has format {}, from a newer besd (this one reads up to {}), and was left untouched",
         file.string(), format, migrations.size());
  }
  if (format < migrations.size() || std::filesystem::file_size(file) <= checked_at_start_up_to) {
    if (const auto damage = find_damage(file)) refuse_damaged(file, *damage);
  }
  if (format == migrations.size()) return;
  const Path copy = keep_old_format(file, format);
  migrate_file(file, migrations, format);
  log_info("the store now has format {}; {} is its copy in format {}", migrations.size(), copy.string(),
           format);
}

void require_usable_store(const Path& file) {
  if (const auto damage = find_damage(file)) fail("it is damaged ({})", printable(*damage));
  Connection connection(file, SQLite::OPEN_READONLY);
  if (connection.number("PRAGMA application_id") != application_id) fail("it is not a besd store");
  if (connection.number("PRAGMA user_version") > std::ssize(store_migrations()))
    fail("it is from a newer besd");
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
    Connection backup(copy, SQLite::OPEN_READWRITE);
    constexpr int first_format_with_epoch = 2;
    if (backup.number("PRAGMA user_version") >= first_format_with_epoch)
      backup.run("UPDATE service SET epoch = NULL");
    checked(fsync(made.get()), "cannot write");
  } catch (const std::exception& error) {
    std::filesystem::remove(copy);
    fail("the backup to {} failed: {}", copy.string(), error.what());
  }
}

}  // namespace besd
