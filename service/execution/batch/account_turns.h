// Work that waits to be done as some account. Accounts take turns, a batch at a time, and no account can have
// more than its share under way, so one account's trouble holds up no other account.
#pragma once

#include <set>
#include <vector>

#include "service/execution/account_pauses.h"

namespace besd {

template <class Item>
class AccountTurns {
 public:
  struct Batch {
    std::string account;
    std::vector<Item> items;  // In rising order.
  };

  AccountTurns(size_t batch_size, size_t most_under_way)
      : batch_size_(batch_size), most_under_way_(most_under_way) {}

  void add(const std::string& account, Item item) { accounts_[account].waiting.insert(std::move(item)); }
  void remove(const std::string& account, const Item& item) { accounts_[account].waiting.erase(item); }
  void pause(const std::string& account, SteadyTime until) { pauses_.pause(account, until); }

  // For an account whose last turn came to nothing through no fault of its own.
  void give_next_turn_to(const std::string& account) { first_to_ask_ = account; }

  // While overlap is allowed, a long backlog of the account goes in several batches at once, and so not in
  // order.
  void allow_overlap(const std::string& account, bool is_allowed) {
    accounts_[account].may_overlap = is_allowed;
  }

  // While `must` is set, no batch of the account passes another, even a batch that seems stuck.
  void keep_order(const std::string& account, bool must) { accounts_[account].keeps_order = must; }

  void clear() {
    for (auto& [name, account] : accounts_) account.waiting.clear();
  }

  // The batch counts as under way until finished() is called for the batch's account.
  std::optional<Batch> next(SteadyTime now) { return next(now, batch_size_); }

  std::optional<Batch> next(SteadyTime now, size_t most_items) {
    if (under_way_ >= most_under_way_) return std::nullopt;
    auto candidate = accounts_.lower_bound(first_to_ask_);
    for (size_t tried = 0; tried < accounts_.size(); ++tried, ++candidate) {
      if (candidate == accounts_.end()) candidate = accounts_.begin();
      auto& [name, account] = *candidate;
      if (is_ready(account, now) && !pauses_.paused(name, now)) return take(name, account, now, most_items);
    }
    return std::nullopt;
  }

  void finished(const std::string& account) {
    --accounts_.at(account).under_way;
    --under_way_;
  }

  size_t under_way() const { return under_way_; }

 private:
  struct AccountWork {
    std::set<Item> waiting;
    size_t under_way = 0;
    SteadyTime last_began;
    bool may_overlap = false;
    bool keeps_order = false;
  };

  // One batch at a time keeps an account's work in order. A second batch may pass a batch that seems stuck,
  // but only while half the places are left for other accounts.
  bool is_ready(const AccountWork& account, SteadyTime now) const {
    constexpr Duration stuck_after = 1s;
    if (account.waiting.empty()) return false;
    if (account.under_way == 0) return true;
    if (account.keeps_order) return false;
    constexpr size_t most_overlapping = 4;
    const bool has_long_backlog = account.waiting.size() >= most_overlapping * batch_size_;
    if (account.may_overlap && has_long_backlog && under_way_ < most_overlapping) return true;
    if (2 * under_way_ > most_under_way_) return false;
    return account.under_way == 1 && now - account.last_began > stuck_after;
  }

  Batch take(const std::string& name, AccountWork& account, SteadyTime now, size_t most_items) {
    Batch batch{name};
    while (!account.waiting.empty() && batch.items.size() < most_items)
      batch.items.push_back(std::move(account.waiting.extract(account.waiting.begin()).value()));
    ++account.under_way;
    ++under_way_;
    account.last_began = now;
    first_to_ask_ = name + '\0';  // The next name in order.
    return batch;
  }

  const size_t batch_size_;
  const size_t most_under_way_;
  std::map<std::string, AccountWork> accounts_;
  AccountPauses pauses_;
  std::string first_to_ask_;
  size_t under_way_ = 0;
};

}  // namespace besd
