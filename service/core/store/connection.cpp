#include "service/core/store/connection.h"

#include "service/core/store/store.h"

namespace besd {

std::string placeholders(size_t count) { return join(Strings(count, "?"), ","); }

bool Rows::next() {
  try {
    return statement_->executeStep();
  } catch (const SQLite::Exception& error) {
    throw StoreFailure(error.what(), error.getErrorCode());
  }
}

Connection::Connection(const Path& file, int flags)
    : database_(file.string(), flags | SQLite::OPEN_NOMUTEX, busy_timeout_milliseconds) {
  // Sorting in memory keeps reads working when the disk is full.
  database_.exec("PRAGMA temp_store = MEMORY");
}

Rows Connection::query(const std::string& sql, const SqlValues& values) {
  constexpr size_t most_prepared = 128;
  auto found = prepared_.find(sql);
  if (found == prepared_.end()) {
    if (prepared_.size() >= most_prepared) prepared_.clear();
    try {
      found = prepared_.emplace(sql, std::make_shared<SQLite::Statement>(database_, sql)).first;
    } catch (const SQLite::Exception& error) {
      throw StoreFailure(error.what(), error.getErrorCode());
    }
  }
  SQLite::Statement& statement = *found->second;
  int index = 0;
  for (const SqlValue& value : values) {
    ++index;
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
      statement.bind(index, *number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      statement.bind(index, *text);
    } else {
      statement.bind(index);
    }
  }
  return Rows(found->second);
}

std::int64_t Connection::number(const std::string& sql, const SqlValues& values) {
  Rows rows = query(sql, values);
  return rows.next() ? rows.number(0) : 0;
}

}  // namespace besd
