// besd's commands run apart from the service, so each command records its actions in the file audit.log. The
// service copies each new line into the service's log, where all other audit lines are.
#pragma once

#include "common/files.h"
#include "common/text.h"

namespace besd {

// Adds who ran the command, and when.
void record_in_audit_file(const Path& state, const Strings& actions);

class AuditFileFollower {
 public:
  // Starts from the file's present end.
  explicit AuditFileFollower(const Path& state);
  void log_new_lines();

 private:
  std::uintmax_t present_size() const;

  const Path file_;
  std::uintmax_t logged_;  // Bytes.
};

}  // namespace besd
