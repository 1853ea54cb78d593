// Which activities to find. Values of one kind are joined by OR, and kinds by AND. An empty list does not
// restrict.
#pragma once

#include <limits>

#include "service/model/activity/activity.h"

namespace besd {

constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

// Each owner has keys of their own.
inline std::string stored_submit_key(const Owner& owner, const std::string& key) {
  return owner.key() + "\n" + key;
}

struct IdRange {
  ActivityId first = 0;
  ActivityId last = unbounded;

  bool operator==(const IdRange&) const = default;
};

enum class TimeBasis { submitted, active, ended };
template <>
inline constexpr auto names_of<TimeBasis> = std::to_array<std::string_view>({"submitted", "active", "ended"});

struct TimeRange {
  TimeBasis basis = TimeBasis::submitted;
  Time start = Time::min();  // Inclusive.
  Time end = Time::max();    // Exclusive.

  bool operator==(const TimeRange&) const = default;
};

// The names are those of the fields, where a key has a field.
enum class SortKey {
  id,
  name,
  account,
  owner,
  state,
  submitted,
  started,
  ended,
  elapsed,
  local_id,
  file_bytes
};
template <>
inline constexpr auto names_of<SortKey> =
    std::to_array<std::string_view>({"id", "name", "userName", "owner", "state", "submitted", "started",
                                     "ended", "elapsed", "localId", "fileBytes"});

// How the matches become the rows of a list. Equal keys are in the order of their ids, and an unknown key is
// the lowest, so the list from the other end is the same list exactly reversed.
struct Arrangement {
  SortKey key = SortKey::id;
  bool folds_arrays = false;  // An array stands for those of its elements that match.

  bool is_plain() const { return key == SortKey::id && !folds_arrays; }
};

struct ActivityQuery {
  Strings accounts;
  Strings owner_keys;
  Holdings visible;  // What the caller may see.
  Strings names;
  Strings name_patterns;  // Of one kind with the names.
  Strings projects;
  Strings partitions;
  Strings qualities_of_service;
  Strings nodes;
  Strings local_ids;
  Strings owner_names;  // Whole short names, in any letter case.
  Strings searches;     // Part of a name, an account or an owner's short name, or else a whole id.
  Strings files;        // What has become of the job's files.
  std::vector<ActivityId> arrays;
  std::vector<ActivityId> latest_of;  // Arrays, whose elements give way to their latest reruns.
  Strings data_ids;
  Strings submit_keys;  // The service makes each with stored_submit_key().
  std::vector<State> states;
  std::vector<IdRange> ids;
  std::vector<TimeRange> times;
  std::optional<std::int64_t> changed_after;
  std::optional<bool> has_started;
  unsigned waste = 0;  // Any of these kinds.
  // The running activities that have those kinds of waste. The store cannot know which they are.
  std::vector<ActivityId> running_wasters;
  bool newest_first = false;  // The highest first, by whatever key the list has.
  ActivityId after = 0;       // The last of the page before, in either order. 0 for none.

  bool operator==(const ActivityQuery&) const = default;
  // False only if the activity certainly does not match. The store has the last word.
  bool may_match(const Activity& activity) const;
};

}  // namespace besd
