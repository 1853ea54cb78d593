// One line on standard error for each event, with control characters escaped.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include <fmt/format.h>

namespace besd {

enum class Severity { info, warning, error };

void write_log(Severity severity, std::string_view message);

template <class... Args>
void log_info(fmt::format_string<Args...> message, Args&&... args) {
  write_log(Severity::info, fmt::format(message, std::forward<Args>(args)...));
}
template <class... Args>
void log_warning(fmt::format_string<Args...> message, Args&&... args) {
  write_log(Severity::warning, fmt::format(message, std::forward<Args>(args)...));
}
template <class... Args>
void log_error(fmt::format_string<Args...> message, Args&&... args) {
  write_log(Severity::error, fmt::format(message, std::forward<Args>(args)...));
}

// Logs a lasting problem once when it starts and once when it ends.
class ProblemLog {
 public:
  void failed(const std::string& subject, std::string_view cause);
  void worked(const std::string& subject);

 private:
  std::mutex mutex_;  // Guards failing_.
  std::set<std::string> failing_;
};

}  // namespace besd
