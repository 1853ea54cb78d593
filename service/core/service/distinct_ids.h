// A request may name an activity many times. The work is done once for each activity, and the reply still has
// one answer for each item.
#pragma once

#include <unordered_map>

#include "service/model/activity/refusal.h"

namespace besd {

class DistinctIds {
 public:
  explicit DistinctIds(const std::vector<ActivityId>& items) {
    std::unordered_map<ActivityId, size_t> seen;
    for (const ActivityId id : items) {
      const auto [entry, is_new] = seen.try_emplace(id, ids_.size());
      if (is_new) ids_.push_back(id);
      positions_.push_back(entry->second);
    }
  }

  // In the order in which the ids were first named.
  const std::vector<ActivityId>& ids() const { return ids_; }

  // From one answer for each of ids().
  template <class T>
  Answers<T> for_each_item(Answers<T> answers) const {
    if (ids_.size() == positions_.size()) return answers;
    Answers<T> repeated;
    repeated.reserve(positions_.size());
    for (const size_t position : positions_) repeated.push_back(answers.at(position));
    return repeated;
  }

 private:
  std::vector<ActivityId> ids_;
  std::vector<size_t> positions_;  // Of each item's id, in ids_.
};

}  // namespace besd
