#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/text.h"

namespace besd {

void write_log(Severity severity, std::string_view message) {
  // Never destroyed, because detached threads may log while the program exits.
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("besd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  const std::string line = printable(message);
  logger->log(levels.at(static_cast<size_t>(severity)), spdlog::string_view_t(line));
}

void ProblemLog::failed(const std::string& subject, std::string_view cause) {
  const std::lock_guard lock(mutex_);
  if (failing_.insert(subject).second) log_warning("{}: {}", subject, cause);
}

void ProblemLog::worked(const std::string& subject) {
  const std::lock_guard lock(mutex_);
  if (failing_.erase(subject) > 0) log_info("{}: working again", subject);
}

}  // namespace besd
