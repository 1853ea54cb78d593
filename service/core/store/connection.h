// One SQLite connection and its prepared statements. One thread uses a Connection at a time.
#pragma once

#include <unordered_map>
#include <variant>

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include "common/files.h"

namespace besd {

using SqlValue = std::variant<std::monostate, std::int64_t, std::string>;
using SqlValues = std::vector<SqlValue>;

inline SqlValue or_null(const std::string& text) { return text.empty() ? SqlValue() : SqlValue(text); }

constexpr int busy_timeout_milliseconds = 10'000;

// "?,?,?"
std::string placeholders(size_t count);

// A statement in use. The destructor resets the statement, so that no lock stays held. Rows calls SQLite
// directly, since SQLiteCpp counts a reference for each column that is read.
class Rows {
 public:
  explicit Rows(std::shared_ptr<sqlite3_stmt> statement) : statement_(std::move(statement)) {}
  Rows(Rows&&) = default;
  ~Rows() { sqlite3_reset(statement_.get()); }

  bool next();
  std::int64_t number(int column) const { return sqlite3_column_int64(statement_.get(), column); }
  bool is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }
  std::string text(int column) const;
  SqlValue value(int column) const;
  std::string name_of(int column) const { return sqlite3_column_name(statement_.get(), column); }

 private:
  std::shared_ptr<sqlite3_stmt> statement_;
};

class Connection {
 public:
  Connection(const Path& file, int flags);

  Rows query(const std::string& sql, const SqlValues& values = {});
  void run(const std::string& sql, const SqlValues& values = {}) { query(sql, values).next(); }
  // The first column of the first row, or 0.
  std::int64_t number(const std::string& sql, const SqlValues& values = {});
  SQLite::Database& database() { return database_; }

 private:
  SQLite::Database database_;
  std::unordered_map<std::string, std::shared_ptr<sqlite3_stmt>> prepared_;
};

// The first column of each row.
std::vector<std::int64_t> ids_in(Rows rows);

}  // namespace besd
