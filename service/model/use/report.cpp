#include "service/model/use/report.h"

#include "service/model/activity/refusal.h"

namespace besd {

namespace {

std::optional<Time> bound_in(const char* name, std::string_view text) {
  if (trim(text).empty()) return std::nullopt;
  const auto time = parse_time(trim(text));
  if (!time) refuse_value(name, in_quotes(text) + " is not a possible time such as 2026-12-25T11:00:00Z");
  return time;
}

template <class Enum>
Enum choice_in(const char* name, std::string_view text) {
  const auto choice = from_name<Enum>(trim(text));
  if (!choice) refuse_value(name, fmt::format("{} is not one of: {}", in_quotes(text), all_names<Enum>()));
  return *choice;
}

void require_only_choice_of_jobs(const Filter& filter) {
  const ActivityQuery& query = filter.activities;
  const bool shapes_a_list = filter.limit || filter.has_sort || filter.arrangement.folds_arrays ||
                             query.newest_first || query.after != 0 || query.changed_after;
  if (shapes_a_list || filter.has_node_terms)
    refuse_value("AdvancedFilter",
                 "a report takes only the terms that select jobs, and none that order them, page them or "
                 "select nodes");
}

}  // namespace

ReportKeys parse_report_keys(std::string_view text) {
  ReportKeys keys;
  for (const auto name : words(text, ", \t\r\n")) {
    const auto key = choice_in<ReportKey>("by", name);
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return keys.empty() ? ReportKeys{ReportKey::user} : keys;
}

std::string names_of_keys(const ReportKeys& keys) {
  Strings names;
  for (const ReportKey key : keys) names.push_back(name_of(key));
  return join(names, ",");
}

std::string key_of_run(ReportKey key, const Payer& payer, bool has_gpus) {
  switch (key) {
    case ReportKey::user:
      return payer.account;
    case ReportKey::owner:
      return Owner::from_key(payer.owner_key).shown().value_or("");
    case ReportKey::project:
      return payer.project;
    case ReportKey::partition:
      return payer.partition;
    case ReportKey::qos:
      return payer.quality_of_service;
    case ReportKey::gpu:
      break;
  }
  if (!has_gpus) return "";
  return payer.gpu_model.empty() ? "unknown" : payer.gpu_model;
}

ReportQuestion ReportQuestion::parse(const Texts& texts, Filter filter) {
  require_only_choice_of_jobs(filter);
  ReportQuestion question{.by = parse_report_keys(texts.by),
                          .since = bound_in("since", texts.since),
                          .until = bound_in("until", texts.until),
                          .filter = std::move(filter)};
  if (question.until && question.since > question.until) refuse_value("since", "it is after until");
  if (!trim(texts.per).empty()) question.per = choice_in<CalendarStep>("per", texts.per);
  try {
    question.zone = Zone::parse(texts.zone);
  } catch (const std::runtime_error& error) {
    refuse_value("zone", error.what());
  }
  return question;
}

}  // namespace besd
