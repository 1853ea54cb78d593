#include "service/daemon/audit_file.h"

#include <fstream>

#include <fcntl.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/log.h"
#include "common/process.h"

namespace besd {

namespace {

constexpr const char* audit_file_name = "audit.log";

std::string who_runs_this() {
  const std::string account = account_of(getuid()).name;
  const std::string sudo_user = environment_value("SUDO_USER");
  return fmt::format("account \"{}\"{}", account, sudo_user.empty() ? "" : " through sudo from " + sudo_user);
}

}  // namespace

void record_in_audit_file(const Path& state, const Strings& actions) {
  const std::string now = format_time(current_time());
  const std::string who = who_runs_this();
  std::string text;
  for (const auto& action : actions) text += printable(fmt::format("{} {} by {}", now, action, who)) + "\n";
  write_all(open_file(state / audit_file_name, O_WRONLY | O_APPEND | O_CREAT).get(), text);
}

AuditFileFollower::AuditFileFollower(const Path& state)
    : file_(state / audit_file_name), logged_(present_size()) {}

std::uintmax_t AuditFileFollower::present_size() const {
  std::error_code missing;
  const std::uintmax_t size = std::filesystem::file_size(file_, missing);
  return missing ? 0 : size;
}

void AuditFileFollower::log_new_lines() {
  const std::uintmax_t size = present_size();
  const bool was_rotated = size < logged_;
  if (was_rotated) logged_ = 0;
  if (size == logged_) return;
  std::ifstream input(file_);
  input.seekg(static_cast<std::streamoff>(logged_));
  // A line that has no end yet is still being written.
  for (std::string line; std::getline(input, line) && !input.eof(); logged_ += line.size() + 1)
    log_info("audit: {}", line.substr(line.find(' ') + 1));
}

}  // namespace besd
