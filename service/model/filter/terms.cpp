#include "service/model/filter/terms.h"

#include <algorithm>

#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/model/activity/data_set.h"
#include "service/model/activity/needs_text.h"
#include "service/model/activity/refusal.h"
#include "service/model/activity/subject.h"
#include "service/model/activity/validation.h"
#include "service/model/use/waste.h"

namespace besd {

namespace {

std::int64_t whole_number(std::string_view text) {
  text = trim(text);
  const auto value = parse_number<Count>(text.starts_with('+') ? text.substr(1) : text);
  if (!value) fail("{} is not a whole number of 0 or more", in_quotes(text));
  return static_cast<std::int64_t>(std::min<Count>(*value, unbounded - 1));
}

template <class Enum>
Enum keyword(std::string_view text) {
  const auto value = from_name<Enum>(trim(text));
  if (!value) fail("{} is not one of: {}", in_quotes(text), all_names<Enum>());
  return *value;
}

// Present with no value means true.
bool flag(std::string_view name, std::string_view text) {
  if (text.empty()) return true;
  const auto value = parse_boolean(text);
  if (!value) fail("{} must be empty, true or false", name);
  return *value;
}

Time time_of(std::string_view text) {
  const auto time = parse_time(trim(text));
  if (!time) fail("{} is not a possible time such as 2026-12-25T11:00:00Z", in_quotes(text));
  return *time;
}

const std::string& not_empty(const TermValue& value) {
  if (value.text.empty()) fail("it needs a value");
  return value.text;
}

// A cursor is one number or, while changes are being paged, `long_form` numbers joined by dots.
std::vector<std::int64_t> cursor_numbers(std::string_view text, size_t long_form) {
  const auto parts = split(text, ".");
  const bool right_length = parts.size() == 1 || parts.size() == long_form;
  std::vector<std::int64_t> numbers;
  for (const auto part : parts) {
    const std::int64_t number = parse_number<std::int64_t>(part).value_or(-1);
    if (!right_length || number < 0 || number == unbounded)
      fail("{} is not a cursor that this service gave", in_quotes(text));
    numbers.push_back(number);
  }
  return numbers;
}

// For a term that only collects the values to match.
template <Strings ActivityQuery::* wanted>
void add_match(Filter& filter, const TermValue& value) {
  (filter.activities.*wanted).push_back(not_empty(value));
}

void add_user_name(Filter& filter, const TermValue& value) {
  if (value.text.empty()) filter.own_accounts = true;
  filter.activities.accounts.push_back(value.text);
}

void add_owner(Filter& filter, const TermValue& value) {
  if (value.text.empty()) filter.own_owner = true;
  Owner owner{Owner::Kind::login, value.text};
  if (contains(value.text, "=")) owner = {Owner::Kind::certificate, Subject::parse(value.text).text()};
  filter.activities.owner_keys.push_back(owner.key());
  if (owner.kind != Owner::Kind::login) return;
  for (const Owner::Kind kind : {Owner::Kind::munge, Owner::Kind::oidc})
    filter.activities.owner_keys.push_back(Owner{kind, value.text}.key());
}

void add_state(Filter& filter, const TermValue& value) {
  filter.activities.states.push_back(keyword<State>(value.text));
}

void add_id_range(Filter& filter, const TermValue& value) {
  IdRange range;
  if (const auto start = value.part("Start")) range.first = whole_number(*start);
  if (const auto end = value.part("End")) range.last = whole_number(*end);
  if (range.first > range.last) fail("its Start is above its End");
  filter.activities.ids.push_back(range);
}

void add_time_range(Filter& filter, const TermValue& value) {
  TimeRange range;
  const std::string_view basis = value.part("basis").value_or("");
  if (!basis.empty()) range.basis = keyword<TimeBasis>(basis);
  if (const auto start = value.part("Start")) range.start = time_of(*start);
  if (const auto end = value.part("End")) range.end = time_of(*end);
  if (range.start > range.end) fail("its Start is after its End");
  filter.activities.times.push_back(range);
}

void add_name_pattern(Filter& filter, const TermValue& value) {
  constexpr size_t longest_pattern = 1024;
  if (value.text.size() > longest_pattern) fail("it is longer than {} bytes", longest_pattern);
  filter.activities.name_patterns.push_back(replace_all(not_empty(value), "[!", "[^"));
}

void add_on_node(Filter& filter, const TermValue& value) {
  // Each name is a search of its own.
  constexpr size_t most_names = 10'000;
  Strings& nodes = filter.activities.nodes;
  const bool is_list = not_empty(value).find_first_of("[,") != std::string::npos;
  if (!is_list) return nodes.push_back(value.text);
  std::ranges::move(expand_hostlist(value.text, most_names - std::min(most_names, nodes.size())),
                    std::back_inserter(nodes));
}

void add_in_partition(Filter& filter, const TermValue& value) {
  constexpr size_t most_names = 100;  // Each is a search of its own.
  const Strings names = Requirements{.partition = value.text}.partitions();
  Strings& wanted = filter.activities.partitions;
  if (names.empty()) fail("it needs a value");
  if (wanted.size() + names.size() > most_names) fail("it may name at most {} partitions", most_names);
  wanted.insert(wanted.end(), names.begin(), names.end());
}

void add_in_array(Filter& filter, const TermValue& value) {
  filter.activities.arrays.push_back(whole_number(value.text));
}

void add_latest_of(Filter& filter, const TermValue& value) {
  filter.activities.latest_of.push_back(whole_number(value.text));
}

void add_uses_data(Filter& filter, const TermValue& value) {
  if (!is_data_id(value.text))
    fail("{} is not the id of a data set, which bes data shows", in_quotes(value.text));
  filter.activities.data_ids.push_back(value.text);
}

void add_submit_key(Filter& filter, const TermValue& value) {
  if (value.text.empty()) fail("it needs the key that the job was submitted with");
  filter.activities.submit_keys.push_back(value.text);
}

void add_newest_first(Filter& filter, const TermValue& value) {
  if (filter.has_sort) fail("it cannot be combined with SortBy");
  filter.activities.newest_first = flag("it", value.text);
  if (filter.activities.changed_after) fail("it cannot be combined with ChangedAfter");
}

void add_search(Filter& filter, const TermValue& value) {
  constexpr size_t longest_search = 1024;
  constexpr size_t most_searches = 10;  // Each is tried on every activity.
  if (value.text.size() > longest_search) fail("it is longer than {} bytes", longest_search);
  if (filter.activities.searches.size() == most_searches)
    fail("it may appear at most {} times", most_searches);
  filter.activities.searches.push_back(not_empty(value));
}

// "name", or "-name" for the highest first.
void add_sort(Filter& filter, const TermValue& value) {
  if (filter.activities.newest_first) fail("it cannot be combined with NewestFirst");
  if (filter.activities.changed_after) fail("it cannot be combined with ChangedAfter");
  const bool is_reversed = value.text.starts_with('-');
  filter.arrangement.key = keyword<SortKey>(value.text.substr(is_reversed ? 1 : 0));
  filter.activities.newest_first = is_reversed;
  filter.has_sort = true;
}

void add_fold_arrays(Filter& filter, const TermValue& value) {
  filter.arrangement.folds_arrays = flag("it", value.text);
}

void add_requests(Filter& filter, const TermValue& value) {
  filter.with_requests = flag("it", value.text);
  filter.summaries = true;
}

void add_wasting(Filter& filter, const TermValue& value) {
  const auto kinds = waste_named(value.text.empty() ? "any" : value.text);
  if (!kinds) fail("{} is not one of: processors, memory, gpu, any", in_quotes(value.text));
  filter.activities.waste |= *kinds;
}

void add_started(Filter& filter, const TermValue& value) {
  filter.activities.has_started = flag("it", value.text);
}

void add_files(Filter& filter, const TermValue& value) {
  const Strings known{files::kept, files::none, files::removing, files::removed, files::expired};
  if (!contains(known, lower(value.text)))
    fail("{} is not one of: {}", in_quotes(value.text), join(known, ", "));
  filter.activities.files.push_back(lower(value.text));
}

void add_limit(Filter& filter, const TermValue& value) { filter.limit = whole_number(value.text); }

// "ID", or "ID.MARK".
void add_after(Filter& filter, const TermValue& value) {
  const auto numbers = cursor_numbers(value.text, 2);
  filter.activities.after = std::max(filter.activities.after, numbers[0]);
  if (numbers.size() > 1) filter.change_mark = numbers[1];
}

// "CHANGE", or "CHANGE.ID.MARK".
void add_changed_after(Filter& filter, const TermValue& value) {
  const auto numbers = cursor_numbers(value.text.empty() ? "0" : value.text, 3);
  if (filter.has_sort) fail("it cannot be combined with SortBy");
  if (filter.activities.newest_first) fail("it cannot be combined with NewestFirst");
  filter.activities.changed_after = numbers[0];
  filter.wait_seconds = whole_number(value.part("wait").value_or("0"));
  if (numbers.size() == 1) return;
  filter.activities.after = std::max(filter.activities.after, numbers[1]);
  filter.change_mark = numbers[2];
}

void add_summaries(Filter& filter, const TermValue& value) { filter.summaries = flag("it", value.text); }

void add_compaction(Filter& filter, const TermValue& value) {
  const bool names_no_kind = value.text.empty() || parse_boolean(value.text).has_value();
  filter.nodes.compaction = names_no_kind ? Compaction::all : keyword<Compaction>(value.text);
}

void add_node_status(Filter& filter, const TermValue& value) {
  filter.nodes.status = flag("status", value.text);
  filter.nodes.per_processor = flag("perProcessor", value.part("perProcessor").value_or("false"));
}

void add_node_name(Filter& filter, const TermValue& value) {
  // Counted before merging, so that repeating a large list cannot multiply the work.
  const size_t names_left = most_hostlist_names - filter.node_names_given;
  filter.node_names_given += expand_hostlist(not_empty(value), names_left).size();
  filter.node_hostlists.push_back(value.text);
}

void add_trait(Filter& filter, const TermValue& value) { filter.nodes.traits.push_back(not_empty(value)); }

void add_odd(Filter& filter, const TermValue& value) {
  const bool takes_any = value.text.empty() || same_ignoring_case(value.text, "any");
  if (!takes_any) return filter.nodes.oddities.push_back(keyword<Oddity>(value.text));
  for (const auto name : names_of<Oddity>) filter.nodes.oddities.push_back(keyword<Oddity>(name));
}

void add_fits(Filter& filter, const TermValue& value) {
  Findings findings;
  validate_needs(value.needs, findings);
  if (findings.forbid_the_job()) fail("{}", join(findings.texts(Finding::invalid), "; "));
  if (filter.why) fail("it cannot be combined with Why");
  filter.fits = value.needs;
  if (const auto seconds = value.part("seconds")) {
    filter.fits_for_seconds = whole_number(*seconds);
    if (filter.fits_for_seconds == 0U || filter.fits_for_seconds > longest_wall_seconds)
      fail("its seconds must be from 1 to {}", longest_wall_seconds);
  }
  const std::string_view rank = value.part("rank").value_or("");
  if (!rank.empty()) filter.rank = keyword<Policy>(rank);
}

void add_why(Filter& filter, const TermValue& value) {
  if (filter.fits) fail("it cannot be combined with Fits");
  filter.why = whole_number(value.text);
}

void add_partition(Filter& filter, const TermValue& value) {
  const Strings names = Requirements{.partition = value.text}.partitions();
  if (names.empty()) fail("it needs a value");
  filter.nodes.partitions.insert(filter.nodes.partitions.end(), names.begin(), names.end());
}

void add_partitions(Filter& filter, const TermValue& value) { filter.partitions = flag("it", value.text); }

void add_at(Filter& filter, const TermValue& value) { filter.at = time_of(value.text); }

template <std::optional<Duration> Filter::* length>
void add_history(Filter& filter, const TermValue& value) {
  constexpr Count longest_seconds = Count{100} * 366 * 86400;
  filter.*length = from_seconds(std::min(parse_duration(not_empty(value)), longest_seconds));
}

std::string state_spelling(const std::string& text) { return name_of(keyword<State>(text)); }

std::string compaction_spelling(const std::string& text) {
  if (parse_boolean(text) == false) return "false";
  if (text.empty() || parse_boolean(text) == true) return "all";
  return lower(text);
}

std::string node_status_spelling(const std::string& text) { return parse_boolean(text) == true ? "" : text; }

}  // namespace

const std::vector<FilterTerm>& filter_terms() {
  using enum FilterTerm::Space;
  using enum FilterTerm::About;
  using enum TermPart::Place;
  // clang-format off
  static const std::vector<FilterTerm> terms{
      {.name = "UserName", .space = draft, .about = activities, .parameter = "userName", .apply = add_user_name},
      {.name = "Owner", .space = draft, .about = activities, .parameter = "owner", .apply = add_owner},
      {.name = "State", .space = draft, .about = activities, .parameter = "state", .apply = add_state,
       .spelling = Spelling::comma_list, .schema_spelling = state_spelling},
      {.name = "ActivityIdRange", .space = draft, .about = activities, .parameter = "ids", .apply = add_id_range,
       .spelling = Spelling::range, .parts = {{child, "Start"}, {child, "End"}}},
      {.name = "DateTimeRange", .space = draft, .about = activities, .apply = add_time_range,
       .parts = {{attribute, "basis", "basis"}, {child, "Start", "start"}, {child, "End", "end"}}},
      {.name = "JobName", .space = own, .about = activities, .parameter = "name",
       .apply = add_match<&ActivityQuery::names>},
      {.name = "JobProject", .space = own, .about = activities, .parameter = "project",
       .apply = add_match<&ActivityQuery::projects>},
      {.name = "InPartition", .space = own, .about = activities, .parameter = "inPartition", .apply = add_in_partition},
      {.name = "InQos", .space = own, .about = activities, .parameter = "qos",
       .apply = add_match<&ActivityQuery::qualities_of_service>},
      {.name = "OnNode", .space = own, .about = activities, .parameter = "onNode", .apply = add_on_node},
      {.name = "JobNamePattern", .space = own, .about = activities, .parameter = "namePattern", .apply = add_name_pattern},
      {.name = "InArray", .space = own, .about = activities, .parameter = "array", .apply = add_in_array,
       .type = ValueType::count},
      {.name = "LatestOf", .space = own, .about = activities, .parameter = "latestOf", .apply = add_latest_of,
       .type = ValueType::count},
      {.name = "UsesData", .space = own, .about = activities, .parameter = "usesData", .apply = add_uses_data},
      {.name = "SubmitKey", .space = own, .about = activities, .parameter = "submitKey", .apply = add_submit_key},
      {.name = "LocalId", .space = own, .about = activities, .parameter = "localId",
       .apply = add_match<&ActivityQuery::local_ids>},
      {.name = "Wasting", .space = own, .about = activities, .parameter = "wasting", .apply = add_wasting,
       .spelling = Spelling::comma_list},
      {.name = "Search", .space = own, .about = activities, .parameter = "search", .apply = add_search},
      {.name = "OwnerName", .space = own, .about = activities, .parameter = "ownerName",
       .apply = add_match<&ActivityQuery::owner_names>},
      {.name = "Started", .space = own, .about = activities, .parameter = "started", .apply = add_started,
       .type = ValueType::flag, .once = true},
      {.name = "Files", .space = own, .about = activities, .parameter = "files", .apply = add_files,
       .spelling = Spelling::comma_list},
      {.name = "SortBy", .space = own, .about = activities, .parameter = "sort", .apply = add_sort, .once = true},
      {.name = "FoldArrays", .space = own, .about = activities, .parameter = "foldArrays", .apply = add_fold_arrays,
       .type = ValueType::flag, .once = true, .false_means_absent = true},
      {.name = "NewestFirst", .space = own, .about = activities, .parameter = "newestFirst", .apply = add_newest_first,
       .type = ValueType::flag, .once = true, .false_means_absent = true},
      {.name = "Requests", .space = own, .about = activities, .apply = add_requests,
       .once = true, .false_means_absent = true, .implied_in_url = true},
      {.name = "Limit", .space = own, .about = activities, .parameter = "limit", .apply = add_limit,
       .type = ValueType::count, .once = true},
      {.name = "After", .space = own, .about = activities, .parameter = "after", .apply = add_after, .once = true},
      {.name = "ChangedAfter", .space = own, .about = activities, .parameter = "changedAfter",
       .apply = add_changed_after, .parts = {{attribute, "wait", "wait", ValueType::count}}, .once = true},
      {.name = "Summaries", .space = own, .about = activities, .apply = add_summaries,
       .once = true, .false_means_absent = true, .implied_in_url = true},

      {.name = "CompactResources", .space = draft, .about = nodes, .parameter = "compact", .apply = add_compaction,
       .once = true, .false_means_absent = true, .schema_spelling = compaction_spelling},
      {.name = "NodeStatus", .space = draft, .about = nodes, .parameter = "status", .apply = add_node_status,
       .type = ValueType::flag, .parts = {{attribute, "perProcessor", "perProcessor", ValueType::flag}},
       .once = true, .implied_in_url = true, .schema_spelling = node_status_spelling},
      {.name = "NodeName", .space = own, .about = nodes, .parameter = "name", .apply = add_node_name},
      {.name = "Trait", .space = own, .about = nodes, .parameter = "trait", .apply = add_trait},
      {.name = "Odd", .space = own, .about = nodes, .parameter = "odd", .apply = add_odd, .spelling = Spelling::comma_list},
      {.name = "Fits", .space = own, .about = nodes, .parameter = "fits", .apply = add_fits,
       .spelling = Spelling::needs, .parts = {{attribute, "rank", "rank"}, {attribute, "seconds"}}, .once = true},
      {.name = "Why", .space = own, .about = nodes, .parameter = "why", .apply = add_why,
       .type = ValueType::count, .once = true},
      {.name = "Partition", .space = own, .about = nodes, .parameter = "partition", .apply = add_partition},
      {.name = "Partitions", .space = own, .about = nodes, .parameter = "partitions", .apply = add_partitions,
       .type = ValueType::flag, .once = true, .false_means_absent = true},
      {.name = "At", .space = own, .about = nodes, .parameter = "at", .apply = add_at, .once = true},
      {.name = "History", .space = own, .about = nodes, .parameter = "history",
       .apply = add_history<&Filter::history>, .once = true},
      {.name = "ClusterHistory", .space = own, .about = nodes, .parameter = "clusterHistory",
       .apply = add_history<&Filter::cluster_history>, .once = true},
  };
  // clang-format on
  return terms;
}

std::optional<std::string_view> TermValue::part(std::string_view name) const {
  const auto found = parts.find(name);
  if (found == parts.end()) return std::nullopt;
  return found->second;
}

void add_term(Filter& filter, const FilterTerm& term, TermValue value) {
  const std::string name(term.name);
  if (term.once) {
    if (contains(filter.single_terms_seen, name)) refuse_value(name, "it may appear only once");
    filter.single_terms_seen.push_back(name);
  }
  value.text = std::string(trim(value.text));
  if (term.false_means_absent && parse_boolean(value.text) == false) return;
  try {
    term.apply(filter, value);
  } catch (const std::runtime_error& error) {
    refuse_value(name, error.what());
  }
  if (term.about == FilterTerm::activities) filter.has_activity_terms = true;
  if (term.about == FilterTerm::nodes) filter.has_node_terms = true;
}

}  // namespace besd
