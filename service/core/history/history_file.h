// history.db holds the nodes' past and each job's details. No job depends on it: it is a file of its own, it
// stops growing before its disk is full, and if it is lost or damaged a new one is begun.
#pragma once

#include "service/core/history/settings.h"
#include "service/core/store/connection.h"

namespace besd {

class HistoryFile {
 public:
  explicit HistoryFile(const HistorySettings& settings) : settings_(settings) {}

  // Any thread may read. It sees the file as it was at its first query. Throws if the file cannot be opened.
  std::unique_ptr<Connection> read() const;

  // These are for one thread. `change` is committed, or else this throws.
  void write(const std::function<void(Connection&)>& change);
  // It rises whenever what the writer remembers of the file may be wrong.
  int generation() const { return generation_; }
  bool is_too_large(Connection& connection) const;
  // Throws if the disk is so full that besd.db may need what is left.
  void check_room() const;

 private:
  void open();
  void discard();

  const HistorySettings& settings_;
  std::unique_ptr<Connection> writer_;
  int generation_ = 0;
};

}  // namespace besd
