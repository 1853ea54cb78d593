// Lists that are sorted, or whose arrays are folded. No index has the order of such a list, so every match is
// read, but only one page is held.
#include <set>

#include <fmt/format.h>

#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Where a row stands in the list. A null key compares lowest.
using Place = std::pair<SqlValue, ActivityId>;

// Ranks the states in the order in which a job passes through them.
std::string state_rank() {
  std::string cases;
  for (size_t rank = 0; rank < names_of<State>.size(); ++rank)
    cases += fmt::format(" WHEN {} THEN {}", stored_code(static_cast<State>(rank)), rank);
  return "CASE @.state" + cases + " END";
}

// "@" stands for the activity.
std::string key_in_sql(SortKey key, Time now) {
  // clang-format off
  switch (key) {
    case SortKey::id:        break;
    case SortKey::name:      return "lower(@.name)";
    case SortKey::account:   return "lower(@.account)";
    case SortKey::owner:     return "lower(short_name(@.owner))";
    case SortKey::state:     return state_rank();
    case SortKey::submitted: return "@.submitted";
    case SortKey::started:   return "@.started";
    case SortKey::ended:     return "@.ended";
    case SortKey::elapsed:   return fmt::format("ifnull(@.ended, {}) - @.started", to_milliseconds(now));
    case SortKey::local_id:  return "CAST(@.local_id AS INTEGER)";
    case SortKey::file_bytes: return "@.file_bytes";
  }
  // clang-format on
  return "NULL";
}

// The id and the key of the row that stands for the match "a".
std::string columns_for(const Arrangement& arrangement, const std::string& key) {
  const std::string own_key = replace_all(key, "@", "a");
  if (!arrangement.folds_arrays) return "a.id, " + own_key;
  if (arrangement.key == SortKey::id) return "ifnull(a.parent, a.id), NULL";
  return fmt::format(
      "ifnull(a.parent, a.id), iif(a.parent IS NULL, {}, (SELECT {} FROM activity p WHERE p.id = a.parent))",
      own_key, replace_all(key, "@", "p"));
}

Place place_of_cursor(Connection& connection, ActivityId after, const Arrangement& arrangement,
                      const std::string& key) {
  if (arrangement.key == SortKey::id) return {{}, after};
  Rows row = connection.query(
      fmt::format("SELECT {} FROM activity a WHERE id = ?", replace_all(key, "@", "a")), {after});
  if (!row.next())
    refuse_value("After", "the activity that this page follows is no longer kept; start from the first page");
  return {row.value(0), after};
}

bool comes_before(const Place& one, const Place& other, const ActivityQuery& query) {
  return query.newest_first ? other < one : one < other;
}

}  // namespace

template <class Visit>
void StoreReader::for_each_listed(const ActivityQuery& query, const Arrangement& arrangement,
                                  const Visit& visit) const {
  const std::string key = key_in_sql(arrangement.key, current_time());
  std::optional<Place> cursor;
  if (query.after != 0) cursor = place_of_cursor(connection(), query.after, arrangement, key);
  ActivityQuery all = query;
  all.after = 0;
  for_each_match(all, columns_for(arrangement, key), [&](const Rows& row) {
    Place place{row.value(1), row.number(0)};
    if (!cursor || comes_before(*cursor, place, query)) visit(std::move(place));
  });
}

std::vector<ActivityId> StoreReader::find(const ActivityQuery& query, const Arrangement& arrangement,
                                          size_t most) const {
  if (arrangement.is_plain() || most == 0) return find(query, most);
  const auto in_order = [&](const Place& one, const Place& other) { return comes_before(one, other, query); };
  std::set<Place, decltype(in_order)> page(in_order);
  for_each_listed(query, arrangement, [&](Place place) {
    if (page.size() == most && !in_order(place, *page.rbegin())) return;
    page.insert(std::move(place));
    if (page.size() > most) page.erase(std::prev(page.end()));
  });
  std::vector<ActivityId> ids;
  ids.reserve(page.size());
  for (const Place& place : page) ids.push_back(place.second);
  return ids;
}

Count StoreReader::count(const ActivityQuery& query, const Arrangement& arrangement) const {
  // The order matters only to what follows a cursor.
  const Arrangement needed{query.after == 0 ? SortKey::id : arrangement.key, arrangement.folds_arrays};
  if (needed.is_plain()) return count(query);
  std::vector<ActivityId> ids;
  for_each_listed(query, needed, [&](const Place& place) { ids.push_back(place.second); });
  return count_distinct(std::move(ids));
}

}  // namespace besd
