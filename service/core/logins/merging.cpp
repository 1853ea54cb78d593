#include "service/core/logins/merging.h"

#include "common/failure.h"
#include "common/handle.h"
#include "common/log.h"
#include "service/core/logins/certificate_register.h"
#include "service/core/store/connection.h"

namespace besd {

namespace {

// Plain files have one record on each line, with tabs between its fields.
class PlainFileReader {
 public:
  PlainFileReader(Connection& connection, const SavedFiles& files, const WrittenAt& written_at)
      : connection_(connection), files_(files), written_at_(written_at) {}

  void read_all() {
    read("users", "user", 4, &PlainFileReader::add_user);
    read("certificates", "certificate", 3, &PlainFileReader::add_certificate);
    read("certificate-dates", "", 2, &PlainFileReader::add_date);
    read("tokens", "token", 9, &PlainFileReader::add_token);
    read("sessions", "", 9, &PlainFileReader::add_sign_in);
  }

 private:
  // `table` is named if the file lists all of that table's logins. `add` gives false for a damaged record.
  void read(const std::string& name, const std::string& table, size_t field_count,
            bool (PlainFileReader::*add)(const Strings&)) {
    const auto file = files_.find(name);
    if (file == files_.end()) return;
    as_of_ = to_milliseconds(written_at_(name));
    if (!table.empty()) connection_.run("INSERT INTO other.imported VALUES (?, ?)", {table, as_of_});
    int number = 0;
    for (const auto line : lines(file->second)) {
      ++number;
      if (trim(line).empty()) continue;
      const auto fields = split(line, "\t");
      if (fields.size() != field_count || !(this->*add)({fields.begin(), fields.end()}))
        log_warning("line {} of the file {} is damaged, and lets nobody in", number, name);
    }
  }

  // Name, hash, role and account.
  bool add_user(const Strings& fields) {
    connection_.run("INSERT OR REPLACE INTO other.user VALUES (?, ?, ?, ? = 'administrator', ?, 0)",
                    {fields[0], fields[1], fields[3], fields[2], as_of_});
    return true;
  }

  // Serial number, role and subject.
  bool add_certificate(const Strings& fields) {
    const std::string serial = upper(fields[0]);
    const auto role = from_name<Role>(fields[1]);
    if (!role) return false;
    connection_.run("INSERT OR REPLACE INTO other.certificate VALUES (?, ?, ?, ?, NULL, ?, 0)",
                    {serial, first_serial_of(serial), name_of(*role), fields[2], as_of_});
    return true;
  }

  // Serial number and expiry.
  bool add_date(const Strings& fields) {
    const auto expires = parse_time(fields[1]);
    if (expires)
      connection_.run("UPDATE other.certificate SET expires = ? WHERE serial = ?",
                      {to_milliseconds(*expires), fields[0]});
    return expires.has_value();
  }

  // Hash, id, owner's kind, owner, name, created, expires, rights and evidence.
  bool add_token(const Strings& fields) {
    const auto created = parse_number<std::int64_t>(fields[5]);
    const auto expires = parse_number<std::int64_t>(fields[6]);
    if (!created || !expires || !from_name<Owner::Kind>(fields[2])) return false;
    connection_.run(
        "INSERT OR REPLACE INTO other.token VALUES (?, ?, ?, ?, ?, ?, ?, ? != 'all', ?, NULL, ?, 0)",
        {fields[0], fields[1], fields[2], fields[3], fields[4], *created, *expires, fields[7], fields[8],
         as_of_});
    return true;
  }

  // As a token, but with the hash of the page's key in place of a name.
  bool add_sign_in(const Strings& fields) {
    if (!add_token(fields)) return false;
    connection_.run("UPDATE other.token SET page_key_hash = name, name = '' WHERE hash = ?", {fields[0]});
    return true;
  }

  Connection& connection_;
  const SavedFiles& files_;
  const WrittenAt& written_at_;
  std::int64_t as_of_ = 0;  // Of the file that is being read.
};

void load_snapshot(Connection& connection, const std::string& bytes) {
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(size));
  std::ranges::copy(bytes, copy);
  constexpr unsigned flags = SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE;
  if (sqlite3_deserialize(connection.database().getHandle(), "other", copy, size, size, flags) != SQLITE_OK)
    fail("the saved logins cannot be read");
  require_login_format(connection, "other");
  if (connection.database().execAndGet("PRAGMA other.quick_check").getString() != "ok")
    fail("the logins are damaged");
  connection.run("DELETE FROM other.token WHERE page_key_hash NOT NULL");
}

struct MergedTable {
  const char* name;
  const char* key;
  const char* secret;  // The column that stands for what lets the login in. A revocation is of this secret.
};

// The number of rows of the state folder that changed.
int merge_table(Connection& connection, const MergedTable& table) {
  const auto run = [&](std::string_view sql, const char* one, const char* other) {
    return connection.database().exec(
        fmt::format(fmt::runtime(sql), fmt::arg("table", table.name), fmt::arg("key", table.key),
                    fmt::arg("secret", table.secret), fmt::arg("one", one), fmt::arg("other", other)));
  };
  // A login is revoked if the other side says so, or lacks the login in a plain file that was written later.
  constexpr std::string_view take_revocations = R"(
      UPDATE {one}.{table} SET revoked = 1 WHERE NOT revoked AND (
        {secret} IN (SELECT {secret} FROM {other}.{table} WHERE revoked) OR
        (changed < (SELECT as_of FROM {other}.imported WHERE table_name = '{table}') AND
         {secret} NOT IN (SELECT {secret} FROM {other}.{table}))))";
  constexpr std::string_view count_new_logins =
      "SELECT count(*) FROM other.{0} WHERE NOT revoked AND {1} NOT IN (SELECT {1} FROM main.{0})";
  constexpr std::string_view take_later_rows = R"(
      INSERT OR REPLACE INTO {one}.{table} SELECT * FROM {other}.{table} AS theirs WHERE NOT EXISTS (
        SELECT 1 FROM {one}.{table} AS ours WHERE ours.{key} = theirs.{key} AND ours.changed >= theirs.changed))";
  run(take_revocations, "other", "main");
  const int revoked = run(take_revocations, "main", "other");
  const auto added =
      static_cast<int>(connection.number(fmt::format(count_new_logins, table.name, table.secret)));
  run(take_later_rows, "main", "other");
  return revoked + added;
}

}  // namespace

Strings plain_login_files() { return {"users", "certificates", "certificate-dates", "tokens", "sessions"}; }

std::string snapshot_of_logins(const Path& state) {
  std::string bytes;
  LoginDatabase(state).read([&](Connection& connection) {
    sqlite3_int64 size = 0;
    const Handle<unsigned char, sqlite3_free> copy(
        sqlite3_serialize(connection.database().getHandle(), "main", &size, 0));
    if (!copy) fail("{}", connection.database().getErrorMsg());
    bytes.assign(copy.get(), copy.get() + size);
  });
  // These two bytes of the header ask for a write-ahead log, which a database in memory cannot have.
  return bytes.replace(18, 2, "\1\1");
}

void require_sound_logins(const SavedFiles& files) {
  if (!files.contains(login_database_name)) return;
  Connection connection(":memory:", SQLite::OPEN_READWRITE);
  connection.run("ATTACH ':memory:' AS other");
  load_snapshot(connection, files.at(login_database_name));
}

bool merge_logins(const Path& state, const SavedFiles& files, const WrittenAt& written_at) {
  const LoginDatabase opened(state);
  Connection connection(state / login_database_name, SQLite::OPEN_READWRITE);
  connection.run("PRAGMA synchronous = FULL");
  connection.run("ATTACH ':memory:' AS other");
  if (const auto snapshot = files.find(login_database_name); snapshot != files.end()) {
    load_snapshot(connection, snapshot->second);
  } else {
    make_login_tables(connection, "other");
    PlainFileReader(connection, files, written_at).read_all();
  }

  connection.run("BEGIN IMMEDIATE");
  int changes = 0;
  for (const MergedTable& table : {MergedTable{"user", "name", "hash"},
                                   {"certificate", "serial", "first_serial"},
                                   {"token", "hash", "hash"}})
    changes += merge_table(connection, table);
  connection.run(
      "INSERT INTO main.imported SELECT * FROM other.imported WHERE true ON CONFLICT DO UPDATE SET as_of = "
      "max(as_of, excluded.as_of)");
  raise_edition(connection);
  connection.run("COMMIT");
  return changes > 0;
}

}  // namespace besd
