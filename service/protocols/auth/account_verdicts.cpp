#include "service/protocols/auth/account_verdicts.h"

namespace besd {

namespace {

// Short, so that an account which has just been made or mended is soon let in.
constexpr Duration refusal_believed_for = 2s;

}  // namespace

std::optional<Answer<Caller>> AccountVerdicts::fresh(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end() || steady_now() >= found->second.until) return std::nullopt;
  return found->second.verdict;
}

Answer<Caller> AccountVerdicts::ask(const std::string& key, const std::function<Caller()>& judge) {
  try {
    Answer<Caller> verdict = answer_of(judge);
    const Duration lasts = verdict ? believed_for_ : std::min(believed_for_, refusal_believed_for);
    const std::lock_guard lock(mutex_);
    entries_.insert_or_assign(key, Entry{verdict, steady_now() + lasts});
    return verdict;
  } catch (const std::runtime_error& error) {
    const std::lock_guard lock(mutex_);
    if (const auto last = entries_.find(key); last != entries_.end()) return last->second.verdict;
    const std::string why = fmt::format("your account cannot be checked just now: {}", error.what());
    return tl::unexpected(Refusal(Refusal::unavailable, why));
  }
}

void AccountVerdicts::doubt_all() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, entry] : entries_) entry.until = {};
}

}  // namespace besd
