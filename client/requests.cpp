#include "client/requests.h"

#include <algorithm>
#include <ctime>

#include "common/clock.h"
#include "common/failure.h"
#include "common/uri.h"
#include "dynattrs/model/hostlist.h"
#include "service/model/activity/activity.h"
#include "service/model/activity/needs_text.h"
#include "service/model/filter/terms.h"

namespace besd {

namespace {

std::string each_term(std::string_view parameter, const Strings& values) {
  std::string terms;
  for (const auto& value : values) terms += filter_term(parameter, value);
  return terms;
}

// A name is also taken literally, since a name may hold "*" or "?". Brackets alone are common in names.
std::string name_terms(const Strings& names) {
  std::string terms = each_term("name", names);
  for (const auto& name : names) {
    if (name.find_first_of("*?") != std::string::npos) terms += filter_term("namePattern", name);
  }
  return terms;
}

// A long list of names would not fit a URL.
std::string node_terms(const Strings& hostlists) {
  constexpr size_t longest_as_given = 1000;
  std::string terms;
  for (const auto& hostlist : hostlists) {
    const bool is_long = hostlist.size() > longest_as_given;
    terms += filter_term("onNode", is_long ? compress_hostlist(expand_hostlist(hostlist)) : hostlist);
  }
  return terms;
}

// "20261225T1100" becomes "2026-12-25T11:00".
std::string with_separators(std::string time) {
  constexpr std::string_view digits = "0123456789";
  const auto digits_from = [&](size_t start) {
    return std::min(time.find_first_not_of(digits, start), time.size()) - start;
  };
  if (digits_from(0) != 8 || (time.size() > 8 && time[8] != 'T')) return time;
  const size_t clock_digits = time.size() > 9 ? digits_from(9) : 0;
  if (clock_digits == 6) time.insert(13, ":");
  if (clock_digits == 4 || clock_digits == 6) time.insert(11, ":");
  return time.insert(6, "-").insert(4, "-");
}

std::string local_day(int days_ago) {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  localtime_r(&now, &fields);
  fields.tm_mday -= days_ago;
  timegm(&fields);
  return fmt::format("{}-{:02}-{:02}", fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday);
}

// As for sacct, a time of day is today's.
std::string with_day(const std::string& time) {
  if (time == "TODAY") return local_day(0);
  if (time == "YESTERDAY") return local_day(1);
  const size_t colon = time.find(':');
  if (colon != 1 && colon != 2) return time;
  return local_day(0) + (colon == 1 ? "T0" : "T") + time;
}

// The moment at which this machine's clocks show what UTC clocks show at `on_the_clock`.
Time as_local(Time on_the_clock) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(on_the_clock).time_since_epoch().count();
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  fields.tm_isdst = -1;
  return from_unix_seconds(std::mktime(&fields));
}

// An array's id in Slurm selects its elements too.
std::string terms_for_arrays_and_local_ids(const ActivitySelection& selection) {
  std::string terms;
  for (const auto& [parameter, ids] :
       {std::pair("array", selection.arrays), {"localId", selection.local_ids}}) {
    for (const auto& id : ids) {
      const bool is_slurms = id.starts_with(local_id_prefix);
      terms +=
          is_slurms ? filter_term("localId", id.substr(local_id_prefix.size())) : filter_term(parameter, id);
    }
  }
  return terms;
}

}  // namespace

std::string advanced_filter(std::string_view terms) { return wrap("hpcp-af:AdvancedFilter", terms); }

std::string moment(const std::string& text) {
  const std::string spelt = with_day(with_separators(upper(replace_all(trim(text), " ", "T"))));
  if (!contains(spelt, "-") && !parse_number<double>(spelt))
    return format_time(current_time() - from_seconds(parse_duration(text)));
  const size_t zone_at =
      std::min(spelt.find_first_of("Z+-", std::string_view("2026-12-25").size()), spelt.size());
  std::string zone = spelt.substr(zone_at);
  if (zone.size() == std::string_view("+0900").size()) zone.insert(3, ":");
  for (const char* rest : {"", ":00", "T00:00:00"}) {
    const std::string whole = spelt.substr(0, zone_at) + rest + zone;
    if (const auto time = parse_time(whole)) return zone.empty() ? format_time(as_local(*time)) : whole;
  }
  fail("{} is not a time such as 2h (ago), 11:00, today, 2026-12-25 or 2026-12-25T11:00:00+01:00",
       in_quotes(text));
}

std::string filter_term(std::string_view parameter, std::string_view value) {
  return fmt::format("&{}={}", parameter, percent_encoded(value));
}

std::string activity_terms(const ActivitySelection& selection) {
  // As from a variable that is not set. To the service an empty name means the caller.
  if (contains(selection.users, "") || contains(selection.owners, ""))
    fail("--user and --owner need a name; for your own jobs, use --mine");
  // A comma may be part of a project's name, or stand between two names.
  Strings projects = selection.projects;
  for (const std::string& list : selection.projects) {
    if (!contains(list, ",")) continue;
    for (const auto name : words(list, ",")) projects.emplace_back(name);
  }
  std::string terms = each_term("userName", selection.users) + each_term("owner", selection.owners) +
                      each_term("ownerName", selection.owner_names) + each_term("state", selection.states) +
                      name_terms(selection.names) + terms_for_arrays_and_local_ids(selection) +
                      each_term("project", projects) + each_term("inPartition", selection.partitions) +
                      each_term("qos", selection.qualities_of_service) + node_terms(selection.nodes) +
                      each_term("wasting", selection.wasting) + each_term("search", selection.searches) +
                      each_term("files", selection.files) + each_term("latestOf", selection.mended_arrays) +
                      each_term("usesData", selection.data_ids) +
                      each_term("submitKey", selection.submit_keys);
  if (!selection.started.empty()) terms += filter_term("started", selection.started);
  if (selection.mine) terms += filter_term("owner", "");
  for (const auto& range : selection.ids) {
    if (split(range, "-").size() > 2 || trim(range).empty() || trim(range) == "-")
      fail("{} is not an id or a range such as 10-20", in_quotes(range));
    terms += filter_term("ids", range);
  }
  if (!selection.since.empty()) terms += filter_term("start", moment(selection.since));
  if (!selection.until.empty()) terms += filter_term("end", moment(selection.until));
  if (selection.basis != "submitted") terms += filter_term("basis", selection.basis);
  return terms;
}

std::string as_advanced_filter(const ActivitySelection& selection) {
  const std::string parameters = activity_terms(selection);
  std::string xml;
  for (const auto parameter : words(parameters, "&")) {
    const std::string_view name = parameter.substr(0, parameter.find('='));
    const auto term = std::ranges::find_if(filter_terms(), [&](const FilterTerm& known) {
      return known.about == FilterTerm::activities && known.parameter == name;
    });
    if (term == filter_terms().end()) fail("{} selects nothing here", name);
    const std::string tag =
        fmt::format("{}:{}", term->space == FilterTerm::draft ? "hpcp-af" : "besd", term->name);
    const std::string value = percent_decoded(parameter.substr(name.size() + 1));
    const auto ends = split(value, "-");
    if (term->spelling != Spelling::range) xml += element(tag, value);
    if (term->spelling == Spelling::range)
      xml += wrap(tag, if_given("hpcp-af:Start", std::string(trim(ends.front()))) +
                           if_given("hpcp-af:End", std::string(trim(ends.back()))));
  }
  return xml.empty() ? "" : advanced_filter(xml);
}

std::string id_terms(const Strings& ids) {
  constexpr size_t most_ranges = 50;
  if (ids.size() <= most_ranges) return each_term("ids", ids);
  const auto [first, last] =
      std::ranges::minmax_element(ids, {}, [](const std::string& id) { return parse_number<Count>(id); });
  return filter_term("ids", *first + "-" + *last);
}

}  // namespace besd
