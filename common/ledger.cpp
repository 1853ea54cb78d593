#include "common/ledger.h"

namespace besd {

void Ledger::Balances::change(const std::string& caller, std::int64_t amount) {
  const std::lock_guard lock(mutex);
  total += amount;
  by_caller[caller] += amount;
  if (by_caller[caller] == 0) by_caller.erase(caller);
}

Ledger::Entry Ledger::add(const std::string& caller, std::int64_t amount) const {
  balances_->change(caller, amount);
  return {balances_.get(), [balances = balances_, caller, amount](const void* /*same*/) {
            balances->change(caller, -amount);
          }};
}

Ledger::Entry Ledger::add_within(const std::string& caller, std::int64_t amount, std::int64_t most) const {
  Entry entry = add(caller, amount);
  if (of(caller) > most) return nullptr;
  return entry;
}

std::int64_t Ledger::of(const std::string& caller) const {
  const std::lock_guard lock(balances_->mutex);
  const auto found = balances_->by_caller.find(caller);
  return found != balances_->by_caller.end() ? found->second : 0;
}

std::int64_t Ledger::total() const {
  const std::lock_guard lock(balances_->mutex);
  return balances_->total;
}

}  // namespace besd
