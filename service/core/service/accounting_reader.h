// Reads the scheduler's accounting into the store: the past when the service is new, then whatever it has
// missed.
//
// It asks about one period at a time, the oldest first, and rests for longer than it works. A period counts
// as covered once all of its records are on disk. The latest records are read more than once, since a
// scheduler that could not reach its accounting sends them late.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

struct AccountingStatus {
  Time since;  // Nothing before this time will be read.
  bool is_limited_by_scheduler = false;
  std::string problem;
};

class AccountingReader {
 public:
  explicit AccountingReader(const ServiceParts& parts) : parts_(parts) {}

  void start();
  void stop();

  // Nothing if no accounting is read. Any thread may ask.
  std::optional<AccountingStatus> status() const;

 private:
  bool has_work() const;
  void make_round();
  void read_what_is_missing();
  void read(Period hole);
  void store(std::vector<RecordedRun> records, Period period);
  void rest_after(SteadyTime began);
  void set_status(AccountingStatus status);

  const ServiceParts& parts_;
  std::stop_source stopping_;
  ProblemLog problems_;

  mutable std::mutex mutex_;  // Guards status_.
  std::condition_variable_any resting_;
  std::optional<AccountingStatus> status_;

  // Only the thread "accounting" uses these members.
  Duration window_ = 24h;
  SteadyTime next_round_ = SteadyTime::min();
  std::optional<SteadyTime> answering_since_;
  std::optional<SteadyTime> failing_since_;

  std::optional<Ticker> ticker_;
};

}  // namespace besd
