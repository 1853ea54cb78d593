// bes get, and the option --out of bes run. Both commands choose the jobs and the folders that the jobs'
// files go to.
#include <iostream>

#include "client/commands.h"
#include "client/elements.h"
#include "client/input_tree.h"
#include "client/output.h"
#include "client/slurm_ids.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

// Where a name that the user gave goes. A local path outside this folder keeps its own parent folder.
Path folder_for(const std::string& name, const Path& folder, bool is_local_path) {
  if (name == "." || stays_inside_folder(name)) return folder;
  if (!is_local_path)
    fail("{} leads out of the job's folder; give a path inside that folder, with no .. in it",
         in_quotes(name));
  return (std::filesystem::absolute(name).lexically_normal() / "").parent_path().parent_path();
}

// With `is_one_of_many`, the job's files get a folder of their own, since jobs would replace each other's
// files.
void fetch_named(Fetcher& fetcher, const Activity& job, const Strings& names, const Path& folder,
                 bool are_local_paths, bool is_one_of_many) {
  if ((is_one_of_many && !job.started) || !fetcher.has_files(job)) return;
  std::vector<std::pair<std::string, Destination>> patterns;
  for (const auto& name : names) {
    const Path place = folder_for(name, folder, are_local_paths);
    patterns.emplace_back(name_in_job(name), is_one_of_many
                                                 ? fetcher.own_folder(place, job, /*is_named=*/false)
                                                 : Destination{place});
  }
  fetcher.fetch_matches(job, patterns);
}

std::vector<Activity> jobs_to_fetch(RemoteService& service, const Strings& ids) {
  std::vector<Activity> jobs = jobs_of(service, ids);
  if (jobs.size() > most_element_lines) keep_no_progress_lines();
  return jobs;
}

// Such as "400 files of 200 jobs are in activity-17/".
std::string summary_of(const Fetched& fetched, size_t jobs) {
  if (fetched.written.empty()) return fmt::format("no file was fetched from {} jobs", jobs);
  std::string_view shared = fetched.written.front();
  for (const auto& file : fetched.written)
    shared = shared.substr(0, std::ranges::mismatch(shared, file).in1 - shared.begin());
  const std::string_view folder = shared.substr(0, shared.rfind('/') + 1);
  return fmt::format("{} files of {} jobs are in {}", fetched.written.size(), jobs,
                     folder.empty() ? "./" : folder);
}

}  // namespace

Fetched fetch_outputs(RemoteService& service, const std::string& id, const Strings& paths, bool overwrites) {
  Fetcher fetcher(service, overwrites);
  const std::vector<Activity> jobs = jobs_to_fetch(service, {id});
  for (const Activity& job : jobs)
    fetch_named(fetcher, job, paths, ".", /*are_local_paths=*/true, job.id != parse_number<ActivityId>(id));
  Fetched fetched = fetcher.finish();
  if (jobs.size() > most_element_lines) say(summary_of(fetched, jobs.size()));
  return fetched;
}

int get_files(const GlobalOptions& global, const GetOptions& options) {
  RemoteService service(global);
  Fetcher fetcher(service, options.overwrites, options.with_inputs);
  const Strings arguments = own_ids(service, options.arguments);
  const auto is_id = [](const std::string& text) { return parse_number<ActivityId>(text).has_value(); };
  const bool by_filter = !activity_terms(options.selection).empty();
  const bool takes_all = by_filter ? arguments.empty() : std::ranges::all_of(arguments, is_id);
  Strings ids = by_filter ? ids_selected(service, options.selection) : arguments;
  if (!by_filter && !takes_all) ids.resize(1);
  const Strings names(arguments.begin() + (by_filter ? 0 : std::ssize(ids)), arguments.end());

  const std::vector<Activity> jobs = jobs_to_fetch(service, ids);
  for (const Activity& job : jobs) {
    const bool is_named = !by_filter && contains(ids, std::to_string(job.id));
    if (!takes_all) {
      const bool is_one_of_many = by_filter || job.id != parse_number<ActivityId>(ids.front());
      fetch_named(fetcher, job, names, options.folder, /*are_local_paths=*/false, is_one_of_many);
      continue;
    }
    const bool is_empty_element = job.parent && !job.started && job.state != State::finished;
    if ((is_empty_element && !is_named) || !fetcher.has_files(job)) continue;
    fetcher.fetch_all(job, fetcher.own_folder(options.folder, job, is_named));
  }
  const Fetched fetched = fetcher.finish();
  if (takes_all && fetched.written.empty() && !fetched.has_failure)
    say("the job has no files of its own; one that ran here or with --chdir left them in that folder. For "
        "its output, see: bes logs");
  if (global.json) {
    Json result{{"files", fetched.written}};
    if (!fetched.left_out.empty()) result["leftOut"] = fetched.left_out;
    std::cout << json_text(result) << '\n';
  } else if (jobs.size() > most_element_lines && fetched.written.size() > most_element_lines) {
    std::cout << printable(summary_of(fetched, jobs.size())) << '\n';
  } else {
    for (const auto& file : fetched.written) std::cout << printable(file) << '\n';
  }
  return fetched.has_failure ? 1 : 0;
}

}  // namespace besd
