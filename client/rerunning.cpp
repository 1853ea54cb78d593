// bes rerun.
#include "client/elements.h"
#include "client/output.h"
#include "client/slurm_ids.h"
#include "client/submitting.h"
#include "common/failure.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/xml/document.h"

namespace besd {

namespace {

// The script as the service would run it.
std::string plain_script(std::string_view script) { return replace_all(trim(script), "\r\n", "\n"); }

void say_if_script_has_changed(const std::string& id, bool only_failed, const std::string& document) {
  const XmlDocument job(document);
  const XmlElement script = job.root().child("JobDescription").child("Application").child("Script");
  if (!script) return;
  for (const char* attribute : {"path", "name"}) {
    const std::string file = script.attribute(attribute).value_or("");
    std::error_code unusable;
    if (!std::filesystem::is_regular_file(file, unusable)) continue;
    if (plain_script(try_read_file(file).value_or("")) != plain_script(read_job(job.root()).spec.script))
      say(
          fmt::format("{0} has changed since job {1} was submitted, and this runs the old text; for the new "
                      "one, give it after the id, as in: bes rerun {1}{2} {0}",
                      file, id, only_failed ? " --failed" : ""));
    return;
  }
}

// A further rerun keeps whatever the last one has mended.
std::string id_to_build_on(RemoteService& service, const std::string& id, bool only_failed) {
  if (!only_failed) return id;
  const std::optional<ActivityId> last = with_summaries(service, {id}).at(0).value_or(Activity()).rerun_as;
  return last ? std::to_string(*last) : id;
}

void say_if_nothing_is_mended(const std::vector<Activity>& jobs) {
  const auto has_failed = [](const Activity& job) {
    return job.parent && !job.rerun_as && job.state != State::finished;
  };
  if (std::ranges::any_of(jobs, has_failed))
    say(fmt::format("this makes a separate array; to mend job {}, add --failed",
                    jobs.front().parent.value_or(0)));
}

Strings names_of_data(const std::string& document) {
  const XmlDocument job(document);
  Strings names;
  for (const XmlElement element : job.root().child("JobDescription").children()) {
    if (element.name() == "Data") names.push_back(element.attribute("name").value_or(""));
  }
  return names;
}

}  // namespace

int rerun_job(const GlobalOptions& global, const std::string& named, bool only_failed,
              SubmitOptions options) {
  RemoteService service(global);
  const std::string id = own_id(service, named);
  use_own_ids(service, options.job);
  const Item<std::string> document = service.documents({id_to_build_on(service, id, only_failed)}).at(0);
  if (!document) fail("{}", document.error());
  const std::vector<Activity> jobs = first_runs_of(service, id);
  const ActivityId number = parse_number<ActivityId>(id).value_or(0);
  options.document = job_again(number, *document, jobs, only_failed, options_with_input(options));
  if (options.wants_new_folder) options.document = in_new_folder(options.document);
  options.is_document_final = true;
  options.mends = only_failed;
  options.kept_data = names_of_data(options.document);
  if (!only_failed) say_if_nothing_is_mended(jobs);
  if (options.job.script.empty()) say_if_script_has_changed(id, only_failed, *document);
  return submit_and_print(service, global, options);
}

}  // namespace besd
