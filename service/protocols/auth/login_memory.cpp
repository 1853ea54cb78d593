#include "service/protocols/auth/login_memory.h"

namespace besd {

namespace {

// Bounds the memory of a source that sprays names: past this many names, every name is refused.
constexpr size_t most_names_per_source = 100'000;

}  // namespace

bool LoginMemory::verified(const std::string& proof, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  const auto found = verified_until_.find(proof);
  return found != verified_until_.end() && now < found->second;
}

void LoginMemory::note_success(const std::string& proof, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  forget_old(now);
  verified_until_[proof] = now + verified_for_;
}

void LoginMemory::note_failure(const std::string& source, const std::string& name, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  forget_old(now);
  Failures& failures = failures_[source];
  if (now >= failures.until) failures = {now + 1min};
  ++failures.count;
  if (failures.names.size() < most_names_per_source) failures.names.insert(std::hash<std::string>()(name));
}

bool LoginMemory::blocked(const std::string& source, const std::string& name, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  const auto found = failures_.find(source);
  if (found == failures_.end() || now >= found->second.until || found->second.count < failures_per_minute_)
    return false;
  return found->second.names.contains(std::hash<std::string>()(name)) ||
         found->second.names.size() >= most_names_per_source;
}

bool LoginMemory::may_try(const std::string& source, SteadyTime now) {
  const std::lock_guard lock(mutex_);
  const auto found = failures_.find(source);
  if (found == failures_.end() || now >= found->second.until || found->second.count < failures_per_minute_)
    return true;
  return (source.starts_with("127.") || source == "::1") &&
         std::ssize(found->second.names) < 10 * failures_per_minute_;
}

void LoginMemory::forget_old(SteadyTime now) {
  if (now < next_sweep_) return;
  next_sweep_ = now + 10s;
  std::erase_if(verified_until_, [&](const auto& entry) { return now >= entry.second; });
  std::erase_if(failures_, [&](const auto& entry) { return now >= entry.second.until; });
}

}  // namespace besd
