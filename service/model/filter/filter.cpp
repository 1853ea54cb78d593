#include "service/model/filter/filter.h"

#include "dynattrs/model/hostlist.h"
#include "service/model/activity/refusal.h"
#include "service/model/activity/subject.h"

namespace besd {

namespace {

std::int64_t whole_number(std::string_view term, std::string_view text) {
  text = trim(text);
  const auto value = parse_number<Count>(text.starts_with('+') ? text.substr(1) : text);
  if (!value) refuse_value(std::string(term), in_quotes(text) + " is not a whole number of 0 or more");
  return static_cast<std::int64_t>(std::min<Count>(*value, unbounded - 1));
}

template <class Enum>
Enum keyword(std::string_view term, std::string_view text) {
  const auto value = from_name<Enum>(trim(text));
  if (!value)
    refuse_value(std::string(term), fmt::format("{} is not one of: {}", in_quotes(text), all_names<Enum>()));
  return *value;
}

// A cursor is one to three numbers joined by dots.
std::vector<std::int64_t> cursor_parts(std::string_view term, std::string_view text, size_t long_form) {
  std::vector<std::int64_t> numbers;
  const auto parts = split(text, ".");
  for (const auto part : parts) {
    const auto number = parse_number<std::int64_t>(part);
    if (!number || *number < 0 || *number == unbounded || (parts.size() != 1 && parts.size() != long_form)) {
      refuse_value(std::string(term), in_quotes(text) + " is not a cursor that this service gave");
    }
    numbers.push_back(*number);
  }
  return numbers;
}

std::string not_empty(std::string_view term, std::string_view value) {
  if (value.empty()) refuse_value(std::string(term), "it needs a value");
  return std::string(value);
}

void only_once(Filter& filter, std::string_view term) {
  if (contains(filter.single_terms_seen, term)) refuse_value(std::string(term), "it may appear only once");
  filter.single_terms_seen.emplace_back(term);
}

void continue_from(Filter& filter, const std::vector<std::int64_t>& id_and_mark) {
  filter.activities.after = std::max(filter.activities.after, id_and_mark[0]);
  if (id_and_mark.size() > 1) filter.change_mark = id_and_mark[1];
}

bool add_activity_term(Filter& filter, std::string_view term, std::string_view value) {
  ActivityQuery& query = filter.activities;
  if (term == "UserName") {
    filter.own_accounts = filter.own_accounts || value.empty();
    query.accounts.emplace_back(value);
  } else if (term == "Owner") {
    filter.own_owner = filter.own_owner || value.empty();
    const bool subject = contains(value, "=");
    query.owner_keys.push_back(Owner{subject ? Owner::Kind::certificate : Owner::Kind::login,
                                     subject ? Subject::parse(value).text() : std::string(value)}
                                   .key());
  } else if (term == "State") {
    query.states.push_back(keyword<State>(term, value));
  } else if (term == "JobName") {
    query.names.push_back(not_empty(term, value));
  } else if (term == "JobProject") {
    query.projects.push_back(not_empty(term, value));
  } else if (term == "OnNode") {
    query.nodes.push_back(not_empty(term, value));
  } else if (term == "Limit") {
    filter.limit = whole_number(term, value);
  } else if (term == "After") {
    continue_from(filter, cursor_parts(term, value, 2));
  } else if (term == "ChangedAfter") {
    const auto parts = cursor_parts(term, value.empty() ? "0" : value, 3);
    query.changed_after = parts[0];
    if (parts.size() > 1) continue_from(filter, {parts[1], parts[2]});
  } else if (term == "Summaries") {
    filter.summaries = true;
    if (!value.empty() && !parse_boolean(value)) refuse_value("Summaries", "it must be empty, true or false");
  } else {
    return false;
  }
  return true;
}

bool add_node_term(NodeQuery& query, std::string_view term, std::string_view value) {
  if (term == "CompactResources") {
    query.compaction =
        value.empty() || parse_boolean(value) ? Compaction::all : keyword<Compaction>(term, value);
  } else if (term == "NodeStatus") {
    query.status = true;
  } else if (term == "NodeName") {
    if (!query.names) query.names.emplace();
    // Counted before merging, so that repeating a large list cannot multiply the work.
    const Strings names = expand_hostlist(not_empty(term, value), most_hostlist_names - query.names_given);
    query.names_given += names.size();
    query.names->insert(names.begin(), names.end());
  } else if (term == "Trait") {
    query.traits.push_back(not_empty(term, value));
  } else {
    return false;
  }
  return true;
}

}  // namespace

void Filter::add(std::string_view term, std::string_view value) {
  static const Strings single{"Limit",     "After", "ChangedAfter", "Summaries", "CompactResources",
                              "NodeStatus"};
  if (contains(single, term)) only_once(*this, term);
  value = trim(value);
  if ((term == "CompactResources" || term == "Summaries") && parse_boolean(value) == false) return;
  try {
    if (add_activity_term(*this, term, value)) {
      has_activity_terms = true;
    } else if (add_node_term(nodes, term, value)) {
      has_node_terms = true;
    } else {
      throw Refusal(Refusal::unsupported, "unknown filter term " + in_quotes(term), {std::string(term)});
    }
  } catch (const Refusal&) {
    throw;
  } catch (const std::runtime_error& error) {
    refuse_value(std::string(term), error.what());
  }
}

void Filter::add_id_range(std::optional<std::string_view> start, std::optional<std::string_view> end) {
  const IdRange range{start ? whole_number("ActivityIdRange", *start) : 0,
                      end ? whole_number("ActivityIdRange", *end) : unbounded};
  if (range.first > range.last) refuse_value("ActivityIdRange", "its Start is above its End");
  activities.ids.push_back(range);
  has_activity_terms = true;
}

void Filter::add_time_range(std::string_view basis, std::optional<std::string_view> start,
                            std::optional<std::string_view> end) {
  const auto time_of = [](std::string_view text) {
    const auto time = parse_time(trim(text));
    if (!time)
      refuse_value("DateTimeRange", in_quotes(text) + " is not a possible time such as 2026-12-25T11:00:00Z");
    return *time;
  };
  const TimeRange range{basis.empty() ? TimeBasis::submitted : keyword<TimeBasis>("DateTimeRange", basis),
                        start ? time_of(*start) : -unbounded, end ? time_of(*end) : unbounded};
  if (range.start > range.end) refuse_value("DateTimeRange", "its Start is after its End");
  activities.times.push_back(range);
  has_activity_terms = true;
}

void Filter::add_fits(Requirements needs, std::string_view rank_name) {
  only_once(*this, "Fits");
  fits = std::move(needs);
  if (!rank_name.empty()) rank = keyword<Policy>("Fits", rank_name);
  has_node_terms = true;
}

void Filter::set_wait(std::string_view seconds) { wait_seconds = whole_number("ChangedAfter", seconds); }

}  // namespace besd
