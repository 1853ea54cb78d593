#include "service/core/store/connection.h"

#include "service/core/store/store.h"

namespace besd {

namespace {

[[noreturn]] void throw_failure_of(sqlite3* database) {
  throw StoreFailure(sqlite3_errmsg(database), sqlite3_errcode(database));
}

int bind_value(sqlite3_stmt* statement, int index, const SqlValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value))
    return sqlite3_bind_int64(statement, index, *number);
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return sqlite3_bind_null(statement, index);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is SQLite's own way to ask for a copy.
  return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

std::string_view text_in(sqlite3_value* value) {
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(sqlite3_value_bytes(value))};
}

void mentions(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  sqlite3_result_int(call, contains_ignoring_case(text_in(arguments[0]), text_in(arguments[1])) ? 1 : 0);
}

// Of an owner's key. The result is null for a job that has no owner.
void short_name(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  const auto name = Owner::from_key(text_in(arguments[0])).short_name();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as in bind_value.
  if (name) sqlite3_result_text64(call, name->data(), name->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

}  // namespace

std::string placeholders(size_t count) { return join(Strings(count, "?"), ","); }

bool Rows::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) throw_failure_of(sqlite3_db_handle(statement_.get()));
  return status == SQLITE_ROW;
}

std::string Rows::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

SqlValue Rows::value(int column) const {
  if (is_null(column)) return {};
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_INTEGER) return number(column);
  return text(column);
}

Connection::Connection(const Path& file, int flags)
    : database_(file.string(), flags | SQLite::OPEN_NOMUTEX, busy_timeout_milliseconds) {
  // Sorting in memory keeps reads working when the disk is full.
  database_.exec("PRAGMA temp_store = MEMORY");
  database_.createFunction("mentions", 2, true, nullptr, mentions);
  database_.createFunction("short_name", 1, true, nullptr, short_name);
}

Rows Connection::query(const std::string& sql, const SqlValues& values) {
  constexpr size_t most_prepared = 128;
  auto found = prepared_.find(sql);
  if (found == prepared_.end()) {
    if (prepared_.size() >= most_prepared) prepared_.clear();
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v2(database_.getHandle(), sql.c_str(), -1, &made, nullptr) != SQLITE_OK)
      throw_failure_of(database_.getHandle());
    found = prepared_.emplace(sql, std::shared_ptr<sqlite3_stmt>(made, sqlite3_finalize)).first;
  }
  int index = 0;
  for (const SqlValue& value : values) {
    if (bind_value(found->second.get(), ++index, value) != SQLITE_OK) throw_failure_of(database_.getHandle());
  }
  return Rows(found->second);
}

std::int64_t Connection::number(const std::string& sql, const SqlValues& values) {
  Rows rows = query(sql, values);
  return rows.next() ? rows.number(0) : 0;
}

}  // namespace besd
