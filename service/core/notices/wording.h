// What each kind of notice says. Users' text is escaped and shortened, and never starts a line.
#pragma once

#include "service/core/notices/outbox.h"
#include "service/model/use/report.h"
#include "service/model/use/use_view.h"

namespace besd {

// A job or an array, with what it should ask for next time.
struct AdvisedJob {
  Activity activity;
  std::vector<Advice> advice;
};

class Wording {
 public:
  // The address of the status page, with no slash at its end.
  explicit Wording(std::string page_url) : page_url_(std::move(page_url)) {}

  // For an array, `elements` are those that are at fault.
  Notice wasting(const AdvisedJob& job, const std::vector<Activity>& elements) const;
  Notice ended(const AdvisedJob& job) const;
  Notice expiring(const Activity& job) const;
  // For an element, `whole` is its array.
  Notice idle_gpu_warning(const Activity& whole, const Activity& job, const IdleGpuSettings& settings,
                          Time now) const;
  Notice idle_gpu_cancel(const Activity& job, const std::string& why) const;
  Notice users_digest(const ReportRow& row, const UseReport& week,
                      const std::vector<AdvisedJob>& wasters) const;
  Notice operators_digest(const std::string& to, const UseReport& by_user, const UseReport& by_project,
                          const std::vector<AdvisedJob>& wasters) const;

  // `what` is "wasting", for instance. The key of a warning goes on with its time.
  static std::string key_of(std::string_view what, const Activity& job);

 private:
  std::string link_to(const Activity& job) const;
  Json as_listed(const Activity& job, const std::vector<Advice>& advice = {}) const;
  void add_wasters(Notice& digest, const std::vector<AdvisedJob>& wasters, bool with_users) const;

  const std::string page_url_;
};

}  // namespace besd
