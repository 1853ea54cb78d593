// For which part of a period the totals have every job, and why not for the rest.
#pragma once

#include "service/core/service/accounting_reader.h"

namespace besd {

class ReportGaps {
 public:
  // Nothing before `kept_since` is known, for the reason given.
  ReportGaps(const ServiceParts& parts, const StoreReader& store, Time kept_since, std::string why_not_kept);

  // Nothing if the back end can miss no job, or has never answered.
  std::optional<Time> covered_since() const;
  std::vector<Gap> within(Period asked) const;

 private:
  std::string why_missing(Time at) const;

  const Time kept_since_;
  const std::string why_not_kept_;
  const bool can_miss_jobs_;
  const std::optional<AccountingStatus> accounting_;
  const Duration longest_run_;
  const std::vector<Period> read_;  // From the accounting.
  std::vector<Period> covered_;     // Read, or watched.
};

}  // namespace besd
