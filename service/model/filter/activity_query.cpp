#include "service/model/filter/activity_query.h"

#include <algorithm>

namespace besd {

namespace {

template <class Values, class Value>
bool allows(const Values& wanted, const Value& value) {
  return wanted.empty() || std::ranges::find(wanted, value) != wanted.end();
}

}  // namespace

bool ActivityQuery::may_match(const Activity& activity) const {
  const auto holds_id = [&](const IdRange& range) {
    return range.first <= activity.id && activity.id <= range.last;
  };
  if (!newest_first && activity.id <= after) return false;
  if (!ids.empty() && std::ranges::none_of(ids, holds_id)) return false;
  if (!allows(states, activity.state) || !allows(accounts, activity.account)) return false;
  if (name_patterns.empty() && !allows(names, activity.name)) return false;
  if (!allows(qualities_of_service, activity.quality_of_service)) return false;
  if (!allows(arrays, activity.parent.value_or(0))) return false;
  if (!activity.rerun_of && !allows(latest_of, activity.parent.value_or(0))) return false;
  // An activity tells only its first project, and its nodes only as a hostlist.
  if (!projects.empty() && activity.project.empty()) return false;
  if (!nodes.empty() && activity.nodes.empty()) return false;
  const std::string owner = activity.owner.key();
  return allows(owner_keys, owner) && visible.include(owner, activity.account);
}

}  // namespace besd
