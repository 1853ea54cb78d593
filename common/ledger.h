// How much of something each caller holds now, so that no caller can take the whole supply. Any thread may
// use a Ledger.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace besd {

class Ledger {
 public:
  // The amount counts for as long as any copy of this lives, which may be longer than the ledger does.
  using Entry = std::shared_ptr<const void>;

  Entry add(const std::string& caller, std::int64_t amount) const;
  // Null if the caller would then hold more than `most`.
  Entry add_within(const std::string& caller, std::int64_t amount, std::int64_t most) const;
  std::int64_t of(const std::string& caller) const;
  std::int64_t total() const;

 private:
  struct Balances {
    std::mutex mutex;  // Guards all below.
    std::map<std::string, std::int64_t> by_caller;
    std::int64_t total = 0;

    void change(const std::string& caller, std::int64_t amount);
  };

  std::shared_ptr<Balances> balances_ = std::make_shared<Balances>();
};

}  // namespace besd
