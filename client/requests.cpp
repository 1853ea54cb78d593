#include "client/requests.h"

#include <algorithm>
#include <ctime>

#include "common/clock.h"
#include "common/failure.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

// A name is also taken as it is, since it may hold such characters itself. Brackets alone are common in
// names.
std::string name_terms(const Strings& names) {
  std::string xml = each("besd:JobName", names);
  for (const auto& name : names) {
    if (name.find_first_of("*?") != std::string::npos) xml += element("besd:JobNamePattern", name);
  }
  return xml;
}

std::string id_range(std::string_view first, std::string_view last) {
  return wrap("hpcp-af:ActivityIdRange",
              if_given("hpcp-af:Start", std::string(first)) + if_given("hpcp-af:End", std::string(last)));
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

// The moment at which this machine's clocks show what those of UTC show at the given one.
Time as_local(Time on_the_clock) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(on_the_clock).time_since_epoch().count();
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  fields.tm_isdst = -1;
  return from_unix_seconds(std::mktime(&fields));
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

std::string activity_terms(const ActivitySelection& selection) {
  // As from a variable that is not set. To the service an empty name means the caller.
  if (contains(selection.users, "") || contains(selection.owners, ""))
    fail("--user and --owner need a name; for your own jobs, use --mine");
  std::string xml = each("hpcp-af:UserName", selection.users) + each("hpcp-af:Owner", selection.owners) +
                    each("hpcp-af:State", selection.states) + name_terms(selection.names) +
                    each("besd:InArray", selection.arrays) + each("besd:LocalId", selection.local_ids) +
                    each("besd:JobProject", selection.projects) + each("besd:OnNode", selection.nodes) +
                    each("besd:Wasting", selection.wasting) + each("besd:Search", selection.searches) +
                    each("besd:Files", selection.files);
  if (selection.mine) xml += element("hpcp-af:Owner", "");
  for (const auto& range : selection.ids) {
    const auto ends = split(range, "-");
    if (ends.size() > 2 || range.empty() || range == "-")
      fail("{} is not an id or a range such as 10-20", in_quotes(range));
    xml += id_range(ends.front(), ends.back());
  }
  if (selection.since.empty() && selection.until.empty() && selection.basis == "submitted") return xml;
  const auto bound = [](std::string_view tag, const std::string& text) {
    return text.empty() ? "" : element(tag, moment(text));
  };
  return xml + wrap(fmt::format(R"(hpcp-af:DateTimeRange basis="{}")", xml_escaped(selection.basis)),
                    bound("hpcp-af:Start", selection.since) + bound("hpcp-af:End", selection.until));
}

std::string id_terms(const Strings& ids) {
  constexpr size_t most_ranges = 50;
  std::string xml;
  if (ids.size() <= most_ranges) {
    for (const auto& id : ids) xml += id_range(id, id);
    return xml;
  }
  const auto [first, last] =
      std::ranges::minmax_element(ids, {}, [](const std::string& id) { return parse_number<Count>(id); });
  return id_range(*first, *last);
}

}  // namespace besd
