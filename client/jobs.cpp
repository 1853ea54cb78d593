// bes jobs.
#include <unistd.h>

#include "client/clusters/questions.h"
#include "client/commands.h"
#include "client/elements.h"
#include "client/output.h"
#include "common/failure.h"
#include "service/model/filter/activity_query.h"

namespace besd {

namespace {

Listing find_listed(RemoteService& service, const std::string& terms, const ListOptions& options) {
  if (!options.count && options.limit == 0) return find_all(service, terms, options.after);
  const std::string start = options.after.empty() ? "" : filter_term("after", options.after);
  return find_page(service, terms + start, options.count ? 0 : options.limit);
}

bool is_arranged(const ListOptions& options) {
  return options.newest_first || !options.sort.empty() || options.folds_arrays;
}

// Any of the other options asks for the ordinary list.
bool wants_largest_waste_first(const ListOptions& options) {
  return !options.selection.wasting.empty() && !options.count && !is_arranged(options) &&
         options.after.empty() && !options.is_long;
}

// Each cluster counts its own ids, so among several the time of the submit stands in for the id.
Printout::Rank rank_of(const Activity& job, const std::string& sort, Time now) {
  const auto moment = [](std::optional<Time> time) -> Printout::Rank {
    if (!time) return {};
    return {in_seconds(time->time_since_epoch()), ""};
  };
  switch (from_name<SortKey>(sort.substr(sort.starts_with('-') ? 1 : 0)).value_or(SortKey::id)) {
    case SortKey::name:
      return {0, lower(job.name)};
    case SortKey::account:
      return {0, lower(job.account)};
    case SortKey::owner:
      return {0, lower(job.owner.shown().value_or(""))};
    case SortKey::state:
      return {static_cast<int>(job.state), ""};
    case SortKey::started:
      return moment(job.started);
    case SortKey::ended:
      return moment(job.ended);
    case SortKey::elapsed:
      return job.started ? moment(Time(job.ended.value_or(now) - *job.started)) : Printout::Rank();
    case SortKey::local_id:
      return {parse_number<double>(split(job.local_id, "_").front()), ""};
    case SortKey::file_bytes:
      return {job.file_bytes, ""};
    case SortKey::id:
    case SortKey::submitted:
      break;
  }
  return moment(job.submitted);
}

Printout jobs_at(RemoteService& service, const ListOptions& options, bool json) {
  if (wants_largest_waste_first(options)) return wasting_jobs_of(service, options, json);
  const bool is_one_of_several = !service.cluster().empty();
  std::string terms = activity_terms(options.selection);
  if (terms.empty() && !options.count && !is_arranged(options) && !service.is_besd())
    return status_of(service, service.attributes(basic_filter(/*activities=*/true, /*nodes=*/false)).ids,
                     json);
  if (options.newest_first) terms += filter_term("newestFirst", "true");
  if (!options.sort.empty()) terms += filter_term("sort", options.sort);
  if (options.folds_arrays) terms += filter_term("foldArrays", "true");
  Listing reply = find_listed(service, terms, options);
  Printout out;
  if (options.count && !json) {
    out.note_if_old(reply.scheduler);
    const std::string count = count_text(reply.matched_activities.value_or(0));
    if (is_one_of_several) out.table.emplace(Strings{">JOBS"}).add({count});
    if (!is_one_of_several) out.text = count + "\n";
    return out;
  }
  const bool is_for_a_screen = !json && options.limit == 0 && isatty(STDOUT_FILENO) != 0;
  const Strings folded = is_for_a_screen ? fold_large_arrays(reply.activities) : Strings();
  add_activities(out, reply, reply.ids(), reply.activities, json, options.is_long);
  if (!folded.empty())
    out.notes.push_back(fmt::format("a large array has one row; bes jobs --array {} lists its elements",
                                    service.shown_id(folded.back())));
  if (reply.next_cursor && !json && !is_one_of_several)
    out.notes.push_back("there are more; continue with --after " + *reply.next_cursor);
  if (!is_one_of_several) return out;
  const Time now = current_time();
  for (const Activity& job : reply.activities) out.ranks.push_back(rank_of(job, options.sort, now));
  return out;
}

}  // namespace

int list_jobs(const GlobalOptions& global, const ListOptions& options) {
  if (!options.after.empty() && asks_several(global))
    fail("--after continues one cluster's list; choose that cluster with --profile");
  const Joining joining{.list = "activities",
                        .is_highest_first = options.newest_first || options.sort.starts_with('-') ||
                                            wants_largest_waste_first(options),
                        .most_rows = options.count ? 0 : options.limit};
  return ask_services(global, joining, [options, json = global.json](RemoteService& service) {
    return jobs_at(service, options, json);
  });
}

}  // namespace besd
