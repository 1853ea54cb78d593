// bes get, and the option --out of bes run. Both commands choose the jobs and the folders that the jobs'
// files go to.
#include <iostream>

#include "client/commands.h"
#include "client/inputs.h"
#include "client/output.h"
#include "client/slurm_ids.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

// Where a name that the user gave goes. A local path outside this folder keeps its own parent folder.
Path folder_for(const std::string& name, const Path& folder, bool is_local_path) {
  if (name == "." || stays_inside_folder(name)) return folder;
  if (!is_local_path) fail("{} leads out of the job's folder", in_quotes(name));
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

}  // namespace

Fetched fetch_outputs(RemoteService& service, const std::string& id, const Strings& paths, bool overwrites) {
  Fetcher fetcher(service, overwrites);
  for (const Activity& job : jobs_of(service, {id}))
    fetch_named(fetcher, job, paths, ".", /*are_local_paths=*/true, job.id != parse_number<ActivityId>(id));
  return fetcher.fetched();
}

int get_files(const GlobalOptions& global, const GetOptions& options) {
  RemoteService service(global);
  Fetcher fetcher(service, options.overwrites, options.with_inputs);
  const Strings arguments = own_ids(service, options.arguments);
  const auto is_id = [](const std::string& text) { return parse_number<ActivityId>(text).has_value(); };
  const bool by_filter = !activity_terms(options.selection).empty();
  if (by_filter && !arguments.empty()) {
    for (const Activity& job : jobs_of(service, ids_selected(service, options.selection)))
      fetch_named(fetcher, job, arguments, options.folder, /*are_local_paths=*/false,
                  /*is_one_of_many=*/true);
  } else if (by_filter || std::ranges::all_of(arguments, is_id)) {
    for (const Activity& job :
         jobs_of(service, by_filter ? ids_selected(service, options.selection) : arguments)) {
      const bool is_named = !by_filter && contains(arguments, std::to_string(job.id));
      const bool is_empty_element = job.parent && !job.started && job.state != State::finished;
      if ((is_empty_element && !is_named) || !fetcher.has_files(job)) continue;
      fetcher.fetch_all(job, fetcher.own_folder(options.folder, job, is_named));
    }
    if (fetcher.fetched().written.empty() && !fetcher.fetched().has_failure)
      say("the job has no files of its own; one that ran here or with --chdir left them in that folder. For "
          "its output, see: bes logs");
  } else {
    const Strings names(arguments.begin() + 1, arguments.end());
    for (const Activity& job : jobs_of(service, {arguments[0]})) {
      const bool is_of_array = job.id != parse_number<ActivityId>(arguments[0]);
      fetch_named(fetcher, job, names, options.folder, /*are_local_paths=*/false, is_of_array);
    }
  }
  const Fetched& fetched = fetcher.fetched();
  if (global.json) {
    Json result{{"files", fetched.written}};
    if (!fetched.left_out.empty()) result["leftOut"] = fetched.left_out;
    std::cout << json_text(result) << '\n';
  } else {
    for (const auto& file : fetched.written) std::cout << printable(file) << '\n';
  }
  return fetched.has_failure ? 1 : 0;
}

}  // namespace besd
