// One SQLite connection and its prepared statements. One thread uses it at a time.
#pragma once

#include <unordered_map>
#include <variant>

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

#include "common/files.h"

namespace besd {

using SqlValue = std::variant<std::monostate, std::int64_t, std::string>;
using SqlValues = std::vector<SqlValue>;

inline SqlValue or_null(const std::string& text) { return text.empty() ? SqlValue() : SqlValue(text); }

constexpr int busy_timeout_milliseconds = 10'000;

// "?,?,?"
std::string placeholders(size_t count);

// A statement in use. It is reset when this goes, so that it holds no lock.
class Rows {
 public:
  explicit Rows(std::shared_ptr<SQLite::Statement> statement) : statement_(std::move(statement)) {}
  Rows(Rows&&) = default;
  ~Rows() {
    if (statement_) statement_->tryReset();
  }

  bool next();
  std::int64_t number(int column) const { return statement_->getColumn(column).getInt64(); }
  bool is_null(int column) const { return statement_->isColumnNull(column); }
  std::string text(int column) const { return statement_->getColumn(column).getString(); }

 private:
  std::shared_ptr<SQLite::Statement> statement_;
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
  std::unordered_map<std::string, std::shared_ptr<SQLite::Statement>> prepared_;
};

}  // namespace besd
