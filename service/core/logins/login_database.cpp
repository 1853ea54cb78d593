#include "service/core/logins/login_database.h"

#include <fcntl.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "service/core/store/connection.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Times are milliseconds since 1970. "changed" is when the row was last known to be up to date.
constexpr std::int64_t login_format = 1;
constexpr const char* login_tables = R"(
CREATE TABLE {0}.user (
  name TEXT PRIMARY KEY, hash TEXT NOT NULL, account TEXT NOT NULL, is_administrator INTEGER NOT NULL,
  changed INTEGER NOT NULL, revoked INTEGER NOT NULL DEFAULT 0);
CREATE TABLE {0}.certificate (
  serial TEXT PRIMARY KEY, first_serial TEXT NOT NULL, role TEXT NOT NULL, subject TEXT NOT NULL, expires INTEGER,
  changed INTEGER NOT NULL, revoked INTEGER NOT NULL DEFAULT 0);
CREATE INDEX {0}.certificate_by_key ON certificate (first_serial);
-- Only a sign-in to the status page has a page_key_hash.
CREATE TABLE {0}.token (
  hash TEXT PRIMARY KEY, id TEXT NOT NULL, owner_kind TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL,
  created INTEGER NOT NULL, expires INTEGER NOT NULL, is_read_only INTEGER NOT NULL, evidence TEXT NOT NULL,
  page_key_hash TEXT, changed INTEGER NOT NULL, revoked INTEGER NOT NULL DEFAULT 0);
CREATE INDEX {0}.token_by_id ON token (id);
CREATE INDEX {0}.token_by_owner ON token (owner);
-- Up to this time the table's logins were kept in a plain file, where a revocation left no trace.
CREATE TABLE {0}.imported (table_name TEXT PRIMARY KEY, as_of INTEGER NOT NULL);
CREATE TABLE {0}.edition AS SELECT 0 AS number;
PRAGMA {0}.user_version = {1};
)";

// Made aside, so that a file with no tables is always a damaged file. Of two commands at once, the first
// wins.
void create_login_database(const Path& file) {
  const Path draft = fmt::format("{}.{}.new", file.string(), random_hex());
  open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  {
    Connection connection(draft, SQLite::OPEN_READWRITE);
    connection.run("BEGIN");
    make_login_tables(connection, "main");
    connection.run("COMMIT");
    connection.run("PRAGMA journal_mode = WAL");
  }
  std::error_code error;
  std::filesystem::create_hard_link(draft, file, error);
  std::filesystem::remove(draft);
  if (error && error != std::errc::file_exists) throw std::system_error(error);
  sync_folder(std::filesystem::absolute(file).parent_path());
}

}  // namespace

LoginDatabase::LoginDatabase(const Path& state) : file_(state / login_database_name) {
  try {
    if (!std::filesystem::exists(file_)) create_login_database(file_);
    reader_ = std::make_unique<Connection>(file_, SQLite::OPEN_READWRITE);
    require_login_format(*reader_, "main");
  } catch (const std::runtime_error& error) {
    fail("cannot open {}: {}; if it is damaged, restore a backup", file_.string(), error.what());
  }
}

LoginDatabase::~LoginDatabase() = default;

void LoginDatabase::read(const Work& work) const {
  const std::lock_guard lock(mutex_);
  try {
    work(*reader_);
  } catch (const std::runtime_error& error) {
    refuse(Refusal::unavailable, "the logins cannot be read: {}", error.what());
  }
}

void LoginDatabase::write(const Work& work) const {
  // Closing the connection takes back whatever was not committed.
  Connection connection(file_, SQLite::OPEN_READWRITE);
  connection.run("PRAGMA synchronous = FULL");
  connection.run("BEGIN IMMEDIATE");
  work(connection);
  connection.run("COMMIT");
}

std::int64_t LoginDatabase::edition() const {
  std::int64_t number = 0;
  read([&](Connection& connection) { number = connection.number("SELECT number FROM edition"); });
  return number;
}

void make_login_tables(Connection& connection, std::string_view database) {
  connection.database().exec(fmt::format(login_tables, database, login_format));
}

void require_login_format(Connection& connection, std::string_view database) {
  const std::int64_t format = connection.number(fmt::format("PRAGMA {}.user_version", database));
  if (format > login_format) fail("the logins have format {}, from a newer besd", format);
  if (format != login_format) fail("the file holds no logins");
}

void raise_edition(Connection& connection) { connection.run("UPDATE main.edition SET number = number + 1"); }

}  // namespace besd
