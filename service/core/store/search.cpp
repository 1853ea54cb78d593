// Turns an ActivityQuery into SQL whose cost follows the page, not the store.
//
// One kind of term drives the search. Each of that term's values is a path that yields activities in id order
// from an index, so the search can stop when the page is full. The other kinds are checked on the way.
#include <algorithm>

#include <fmt/ranges.h>

#include "common/tables.h"
#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

struct Sql {
  std::string text;
  SqlValues values;

  void append(const std::string& more, const SqlValues& more_values = {}) {
    text += more;
    values.insert(values.end(), more_values.begin(), more_values.end());
  }
};

struct SearchPath {
  Sql source;  // From FROM to the end of this path's own conditions. The activity is "a".
  std::string id = "a.id";
  std::string order = "a.id";
  bool by_blocks = false;
};

struct Term {
  Sql condition;
  std::vector<SearchPath> paths;

  void add_alternative(const Sql& alternative) {
    condition.append((condition.text.empty() ? "(" : " OR (") + alternative.text + ")", alternative.values);
  }
};

SqlValues distinct(SqlValues values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

SearchPath index_path(std::string_view column, const SqlValue& value) {
  return {{fmt::format("activity a INDEXED BY activity_by_{0} WHERE a.{0} = ?", column), {value}}};
}

SearchPath block_path(const std::string& bounds, const SqlValues& values) {
  return {{"span s CROSS JOIN activity a NOT INDEXED ON a.id BETWEEN s.block * 1024 AND s.block * 1024 + "
           "1023 WHERE " +
               bounds,
           values},
          "+a.id",
          "s.block, a.id",
          true};
}

Term column_term(std::string_view column, const SqlValues& values) {
  Term term{{fmt::format("+a.{} IN ({})", column, placeholders(values.size())), values}};
  for (const SqlValue& value : distinct(values)) term.paths.push_back(index_path(column, value));
  return term;
}

Term label_term(LabelKind kind, const SqlValues& values) {
  Term term{{fmt::format("EXISTS (SELECT 1 FROM label WHERE id = a.id AND kind = {} AND value IN ({}))",
                         int{kind}, placeholders(values.size())),
             values}};
  for (const SqlValue& value : distinct(values)) {
    term.paths.push_back({{"label l INDEXED BY label_by_value CROSS JOIN activity a ON a.id = l.id WHERE "
                           "l.kind = ? AND l.value = ?",
                           {kind, value}},
                          "l.id",
                          "l.id"});
  }
  return term;
}

Term id_term(std::vector<IdRange> ranges, ActivityId after) {
  std::ranges::sort(ranges, {}, &IdRange::first);
  Term term;
  for (const IdRange& range : ranges) {
    term.add_alternative({"+a.id BETWEEN ? AND ?", {range.first, range.last}});
    if (range.last <= after) continue;
    term.paths.push_back({{"activity a NOT INDEXED WHERE a.id BETWEEN ? AND ?",
                           {std::max(range.first, after + 1), range.last}},
                          "+a.id"});
    after = range.last;
  }
  return term;
}

Term time_term(const std::vector<TimeRange>& ranges) {
  Term term;
  Term bounds;
  for (const TimeRange& range : ranges) {
    const SqlValues ends{to_milliseconds(range.start), to_milliseconds(range.end)};
    if (range.basis == TimeBasis::active) {
      term.add_alternative({fmt::format("ifnull(a.ended, {}) >= ? AND a.started < ?", unbounded), ends});
      bounds.add_alternative({"s.last_ended >= ? AND s.first_started < ?", ends});
    } else {
      term.add_alternative({fmt::format("+a.{0} >= ? AND +a.{0} < ?", name_of(range.basis)), ends});
      bounds.add_alternative(
          {fmt::format("s.last_{0} >= ? AND s.first_{0} < ?", name_of(range.basis)), ends});
    }
  }
  term.paths.push_back(block_path("(" + bounds.condition.text + ")", bounds.condition.values));
  // What is still running has no end for a block to bound.
  if (std::ranges::count(ranges, TimeBasis::active, &TimeRange::basis) > 0)
    term.paths.push_back(index_path("state", stored_code(State::running)));
  return term;
}

Term change_term(std::int64_t since, std::int64_t latest) {
  constexpr std::int64_t few_enough_to_sort = 20'000;
  const SearchPath sorted{{"activity a INDEXED BY activity_by_change WHERE a.change > ?", {since}}};
  return {{"+a.change > ?", {since}},
          {latest - since <= few_enough_to_sort ? sorted : block_path("s.last_change > ?", {since})}};
}

using MaybeTerm = std::optional<Term>;
// Each maker gives nothing if its member of the query does not restrict.
using TermMaker = MaybeTerm (*)(const ActivityQuery& query, std::int64_t latest_change);

MaybeTerm in_column(std::string_view column, const Strings& wanted) {
  if (wanted.empty()) return std::nullopt;
  return column_term(column, {wanted.begin(), wanted.end()});
}

MaybeTerm in_labels(LabelKind kind, const Strings& wanted) {
  if (wanted.empty()) return std::nullopt;
  return label_term(kind, {wanted.begin(), wanted.end()});
}

// Ranges are clipped only for a search upwards.
ActivityId lowest_passed(const ActivityQuery& query) { return query.newest_first ? 0 : query.after; }

MaybeTerm by_names(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  MaybeTerm exact = in_column("name", query.names);
  if (query.name_patterns.empty()) return exact;
  // No index gives the names that match a pattern in id order, so the search reads on until the page is full.
  Term term{.paths = id_term({IdRange{}}, lowest_passed(query)).paths};
  if (exact) term.add_alternative(exact->condition);
  for (const auto& pattern : query.name_patterns) term.add_alternative({"+a.name GLOB ?", {pattern}});
  return term;
}

// The id of one of the scheduler's arrays stands for all of that array's elements, such as "17_3".
MaybeTerm by_local_ids(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.local_ids.empty()) return std::nullopt;
  Term term;
  for (const auto& id : query.local_ids) {
    const SqlValues elements{id + "_", id + "_~"};
    term.add_alternative({"+a.local_id = ? OR +a.local_id BETWEEN ? AND ?", {id, elements[0], elements[1]}});
    term.paths.push_back(index_path("local_id", id));
    term.paths.push_back(
        {{"activity a INDEXED BY activity_by_local_id WHERE a.local_id BETWEEN ? AND ?", elements}, "+a.id"});
  }
  return term;
}

// No index holds parts of names, so this search too reads on until the page is full. The tally names each
// owner once.
MaybeTerm by_searches(const ActivityQuery& query, std::int64_t latest_change) {
  if (query.searches.empty()) return std::nullopt;
  Term term{.paths = id_term({IdRange{}}, lowest_passed(query)).paths};
  term.add_alternative(by_local_ids({.local_ids = query.searches}, latest_change).value().condition);
  for (const auto& text : query.searches) {
    if (const auto id = parse_number<ActivityId>(text)) term.add_alternative({"+a.id = ?", {*id}});
    term.add_alternative(
        {"+a.owner IN (SELECT owner FROM tally WHERE mentions(short_name(owner), ?))", {text}});
    term.add_alternative({"mentions(a.name, ?) OR mentions(a.account, ?)", {text, text}});
  }
  return term;
}

MaybeTerm by_start(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (!query.has_started) return std::nullopt;
  return Term{{*query.has_started ? "+a.started NOT NULL" : "+a.started IS NULL"},
              id_term({IdRange{}}, lowest_passed(query)).paths};
}

// Two texts are the same but for their letter case if each mentions the other.
MaybeTerm by_owner_names(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.owner_names.empty()) return std::nullopt;
  Term term{.paths = id_term({IdRange{}}, lowest_passed(query)).paths};
  for (const auto& name : query.owner_names) {
    term.add_alternative(
        {"+a.owner IN (SELECT owner FROM tally WHERE mentions(short_name(owner), ?) AND mentions(?, "
         "short_name(owner)))",
         {name, name}});
  }
  return term;
}

// An array keeps its elements' further projects for them. The elements' ids follow the array's id.
MaybeTerm by_projects(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  MaybeTerm own = in_labels(project_label, query.projects);
  if (!own) return std::nullopt;
  const SqlValues projects(query.projects.begin(), query.projects.end());
  Term term{.paths = own->paths};
  term.add_alternative(own->condition);
  term.add_alternative(
      {fmt::format("EXISTS (SELECT 1 FROM label WHERE id = a.parent AND kind = {} AND value IN ({}))",
                   int{elements_project_label}, placeholders(projects.size())),
       projects});
  for (const SqlValue& project : distinct(projects)) {
    term.paths.push_back(
        {{"label l INDEXED BY label_by_value CROSS JOIN activity a INDEXED BY activity_by_parent "
          "ON a.parent = l.id WHERE l.kind = ? AND l.value = ?",
          {elements_project_label, project}},
         "a.id",
         "l.id, a.id"});
  }
  return term;
}

// A job that waits may name several partitions.
MaybeTerm by_partitions(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  const MaybeTerm alone = in_column("in_partition", query.partitions);
  if (!alone) return std::nullopt;
  Term term{.paths = alone->paths};
  term.paths.push_back(
      {{"activity a INDEXED BY activity_in_several_partitions WHERE a.in_partition GLOB '*,*'"}});
  for (const auto& name : query.partitions)
    term.add_alternative({"instr(',' || a.in_partition || ',', ?)", {"," + name + ","}});
  return term;
}

MaybeTerm by_arrays(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.arrays.empty()) return std::nullopt;
  return column_term("parent", {query.arrays.begin(), query.arrays.end()});
}

MaybeTerm by_latest_runs(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.latest_of.empty()) return std::nullopt;
  const SqlValues arrays(query.latest_of.begin(), query.latest_of.end());
  const std::string is_latest =
      fmt::format("a.id IN (SELECT ifnull(rerun_as, id) FROM activity WHERE parent IN ({}))",
                  placeholders(arrays.size()));
  return Term{{"+" + is_latest, arrays}, {{{"activity a NOT INDEXED WHERE " + is_latest, arrays}, "+a.id"}}};
}

MaybeTerm by_submit_keys(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.submit_keys.empty()) return std::nullopt;
  const SqlValues keys(query.submit_keys.begin(), query.submit_keys.end());
  const std::string has_key =
      fmt::format("a.id IN (SELECT id FROM job WHERE submit_key IN ({}))", placeholders(keys.size()));
  return Term{{"+" + has_key, keys}, {{{"activity a NOT INDEXED WHERE " + has_key, keys}, "+a.id"}}};
}

MaybeTerm by_ids(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.ids.empty()) return std::nullopt;
  return id_term(query.ids, lowest_passed(query));
}

MaybeTerm by_change(const ActivityQuery& query, std::int64_t latest_change) {
  if (!query.changed_after) return std::nullopt;
  return change_term(*query.changed_after, latest_change);
}

MaybeTerm by_visibility(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.visible.accounts.empty()) return in_column("owner", query.visible.owner_keys);
  return in_column("account", query.visible.accounts);
}

MaybeTerm by_states(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.states.empty()) return std::nullopt;
  SqlValues codes;
  for (const State state : query.states) codes.emplace_back(stored_code(state));
  return column_term("state", codes);
}

MaybeTerm by_times(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.times.empty()) return std::nullopt;
  return time_term(query.times);
}

MaybeTerm by_waste(const ActivityQuery& query, std::int64_t /*latest_change*/) {
  if (query.waste == 0) return std::nullopt;
  const std::string running = fmt::format("[{}]", fmt::join(query.running_wasters, ","));
  const std::string is_listed = "a.id IN (SELECT value FROM json_each(?))";
  return Term{{"(a.waste & ?) > 0 OR +" + is_listed, {std::int64_t{query.waste}, running}},
              {{{"activity a INDEXED BY activity_wasting WHERE a.waste > 0"}},
               {{"activity a NOT INDEXED WHERE " + is_listed, {running}}, "+a.id"}}};
}

// The terms that usually match least come first, since the first term that matches little drives the search.
constexpr auto term_makers = std::to_array<TermMaker>({
    by_ids,
    by_change,
    by_local_ids,
    by_arrays,
    by_latest_runs,
    by_submit_keys,
    [](const ActivityQuery& query, std::int64_t) { return in_labels(data_label, query.data_ids); },
    by_waste,
    by_names,
    [](const ActivityQuery& query, std::int64_t) { return in_labels(node_label, query.nodes); },
    by_projects,
    [](const ActivityQuery& query, std::int64_t) { return in_column("owner", query.owner_keys); },
    [](const ActivityQuery& query, std::int64_t) { return in_column("account", query.accounts); },
    by_visibility,
    by_states,
    by_partitions,
    [](const ActivityQuery& query, std::int64_t) { return in_column("qos", query.qualities_of_service); },
    [](const ActivityQuery& query, std::int64_t) { return in_column("files", query.files); },
    by_times,
    by_start,
    by_owner_names,
    by_searches,
});
// The patterns share a row with the names, and the running wasters with the waste. Every path obeys
// `newest_first` and `after`.
static_assert(term_makers.size() + 4 == member_count<ActivityQuery>(),
              "give the new member of ActivityQuery a row in term_makers, or it is ignored");

std::vector<Term> terms_of(const ActivityQuery& query, std::int64_t latest_change) {
  std::vector<Term> terms;
  for (const TermMaker make : term_makers) {
    if (auto term = make(query, latest_change)) terms.push_back(std::move(*term));
  }
  if (terms.empty()) terms.push_back(id_term({IdRange{}}, lowest_passed(query)));
  return terms;
}

Sql select_along(const SearchPath& path, const std::vector<const Term*>& checks, const ActivityQuery& query,
                 std::string_view columns = "a.id") {
  Sql sql;
  sql.append(fmt::format("SELECT {} FROM {}", columns, path.source.text), path.source.values);
  const char* onwards = query.newest_first ? "<" : ">";
  const ActivityId after = query.newest_first && query.after == 0 ? unbounded : query.after;
  sql.append(fmt::format(" AND {} {} ?", path.id, onwards), {after});
  if (path.by_blocks) sql.append(fmt::format(" AND s.block {}= ?", onwards), {after / 1024});
  for (const Term* term : checks) sql.append(" AND (" + term->condition.text + ")", term->condition.values);
  return sql;
}

// Rises along the search.
std::int64_t rank_of(ActivityId id, const ActivityQuery& query) { return query.newest_first ? -id : id; }

std::vector<ActivityId> follow(Connection& connection, const Term& driver,
                               const std::vector<const Term*>& checks, const ActivityQuery& query,
                               size_t most) {
  const auto rank = [&](ActivityId id) { return rank_of(id, query); };
  std::vector<ActivityId> found;
  for (const SearchPath& path : driver.paths) {
    Sql sql = select_along(path, checks, query);
    sql.append(" ORDER BY " +
               (query.newest_first ? replace_all(path.order, ",", " DESC,") + " DESC" : path.order));
    const auto earlier = std::ssize(found);
    const std::int64_t beyond_page = found.size() == most ? rank(found.back()) : unbounded;
    Rows rows = connection.query(sql.text, sql.values);
    for (size_t taken = 0; taken < most && rows.next() && rank_of(rows.number(0), query) < beyond_page;
         ++taken)
      found.push_back(rows.number(0));
    if (std::ssize(found) == earlier) continue;
    std::ranges::inplace_merge(found, found.begin() + earlier, {}, rank);
    found.erase(std::ranges::unique(found).begin(), found.end());
    if (found.size() > most) found.resize(most);
  }
  return found;
}

// The term that matches least, judged by how far it must go to find a thousand activities.
const Term& choose_driver(Connection& connection, const std::vector<Term>& terms,
                          const ActivityQuery& query) {
  constexpr size_t probe_size = 1000;
  const Term* sparsest = terms.data();
  std::int64_t farthest = -unbounded;
  // The last terms have no index, and probing one could cost as much as the whole search.
  const std::array has_no_index{query.has_started.has_value(), !query.owner_names.empty(),
                                !query.searches.empty()};
  const size_t candidates = terms.size() - std::ranges::count(has_no_index, true);
  for (size_t i = 0; candidates > 1 && i < candidates; ++i) {
    const auto probe = follow(connection, terms[i], {&terms[i]}, query, probe_size);
    if (probe.size() < probe_size) return terms[i];
    if (rank_of(probe.back(), query) > farthest) {
      farthest = rank_of(probe.back(), query);
      sparsest = &terms[i];
    }
  }
  return *sparsest;
}

std::vector<const Term*> all_of(const std::vector<Term>& terms) {
  std::vector<const Term*> pointers;
  pointers.reserve(terms.size());
  for (const Term& term : terms) pointers.push_back(&term);
  return pointers;
}

}  // namespace

std::vector<ActivityId> StoreReader::find(const ActivityQuery& query, size_t most) const {
  if (most == 0) return {};
  const std::vector<Term> terms = terms_of(query, last_change());
  return follow(connection(), choose_driver(connection(), terms, query), all_of(terms), query, most);
}

void StoreReader::for_each_match(const ActivityQuery& query, std::string_view columns,
                                 const std::function<void(const Rows&)>& visit) const {
  const std::vector<Term> terms = terms_of(query, last_change());
  for (const SearchPath& path : choose_driver(connection(), terms, query).paths) {
    const Sql sql = select_along(path, all_of(terms), query, columns);
    for (Rows rows = connection().query(sql.text, sql.values); rows.next();) visit(rows);
  }
}

Count StoreReader::count(const ActivityQuery& query) const {
  std::vector<ActivityId> ids;
  for_each_match(query, "a.id", [&](const Rows& row) { ids.push_back(row.number(0)); });
  return count_distinct(std::move(ids));
}

Count StoreReader::count_distinct(std::vector<ActivityId> ids) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  return ids.size() - std::ranges::unique(ids).size();
}

Count StoreReader::total_of(const Holdings& holdings, std::optional<State> state) const {
  if (holdings.accounts.empty()) return total(holdings.owner_keys, state);
  // The tally is kept by owner, so an account's activities must be counted.
  ActivityQuery query{.visible = holdings};
  if (state) query.states = {*state};
  return count(query);
}

}  // namespace besd
