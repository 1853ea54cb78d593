#include "common/ledger.h"

namespace besd {

void Ledger::Books::change(const std::string& caller, std::int64_t amount) {
  const std::lock_guard lock(mutex);
  total += amount;
  by_caller[caller] += amount;
  if (by_caller[caller] == 0) by_caller.erase(caller);
}

Ledger::Entry Ledger::add(const std::string& caller, std::int64_t amount) const {
  books_->change(caller, amount);
  return {books_.get(),
          [books = books_, caller, amount](const void* /*same*/) { books->change(caller, -amount); }};
}

Ledger::Entry Ledger::add_within(const std::string& caller, std::int64_t amount, std::int64_t most) const {
  Entry entry = add(caller, amount);
  if (of(caller) > most) return nullptr;
  return entry;
}

std::int64_t Ledger::of(const std::string& caller) const {
  const std::lock_guard lock(books_->mutex);
  const auto found = books_->by_caller.find(caller);
  return found != books_->by_caller.end() ? found->second : 0;
}

std::int64_t Ledger::total() const {
  const std::lock_guard lock(books_->mutex);
  return books_->total;
}

}  // namespace besd
