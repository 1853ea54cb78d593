// history.db holds the nodes' past and each job's details. No job depends on the history: it has a file of
// its own, which stops growing before the disk is full. If the file is lost or damaged, a new file is begun.
#pragma once

#include "service/core/history/settings.h"
#include "service/core/store/connection.h"

namespace besd {

class HistoryFile {
 public:
  explicit HistoryFile(const HistorySettings& settings) : settings_(settings) {}

  // Any thread may read. The connection sees the file as it was at the first query. Throws if the file cannot
  // be opened.
  std::unique_ptr<Connection> read() const;

  // The functions below are for one thread. write() commits `change`, or else throws.
  void write(const std::function<void(Connection&)>& change);
  // Rises whenever what the writer remembers of the file may be wrong.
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
