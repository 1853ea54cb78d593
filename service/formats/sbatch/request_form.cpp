// Which options a job used to ask for its size, so that advice can name the same ones.
#include <algorithm>

#include "service/formats/sbatch/typed_request.h"

namespace besd {

namespace {

// The names have spaces between them. Empty if none of them is given.
std::string first_given(const SbatchOptions& options, std::string_view names) {
  for (const auto name : words(names)) {
    if (last_value(options, name)) return std::string(name);
  }
  return "";
}

const Resource* gpus_in(const Requirements& needs) {
  const auto found = std::ranges::find(needs.resources, "gpu", &Resource::kind);
  return found != needs.resources.end() ? &*found : nullptr;
}

}  // namespace

RequestForm options_for_size(const SbatchOptions& options, const JobSpec& spec) {
  RequestForm form{
      .processor_option = first_given(options, "ntasks-per-node ntasks"),
      .memory_option = first_given(options, "mem mem-per-cpu mem-per-gpu"),
      .gpu_option = first_given(options, "gpus gpus-per-task gpus-per-node gpus-per-socket gres")};
  const bool has_tasks =
      !spec.script.empty() || !form.processor_option.empty() || last_value(options, "cpus-per-task");
  if (form.processor_option.empty()) form.processor_option = "ntasks";
  if (spec.needs.processors || !has_tasks) form.processor_option = "cpus";
  if (form.memory_option.empty()) form.memory_option = "mem";
  if (gpus_in(spec.needs) != nullptr) form.gpu_option = "gpu";
  return form;
}

void add_counts(RequestForm& form, const SbatchOptions& options, const JobSpec& spec) {
  const Requirements& needs = spec.needs;
  const Count per_task = parse_number<Count>(last_value(options, "cpus-per-task").value_or("")).value_or(1);
  form.processors = needs.total_processors();
  form.tasks = std::max<Count>(1, needs.total_processors() / std::max<Count>(1, per_task));
  form.is_exclusive = needs.exclusive;
  if (const Resource* gpus = gpus_in(needs)) form.gpu_model = gpus->model;
}

}  // namespace besd
