// A job's state outranks its exit code.
#include "service/execution/slurm/slurm_job.h"

#include <cmath>

#include "dynattrs/model/hostlist.h"
#include "service/execution/slurm/slurm_text.h"

namespace besd {

namespace {

void add_component(SlurmJob& job, const SlurmJob& component) {
  const auto add = [](auto& sum, const auto& part) {
    sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
  };
  add(job.processors, component.processors);
  add(job.node_count, component.node_count);
  add(job.given.memory_bytes, component.given.memory_bytes);
  add(job.given.gpus, component.given.gpus);
  add(job.view.form.processors, component.view.form.processors);
  add(job.view.form.tasks, component.view.form.tasks);
  add(job.view.form.gpus, component.view.form.gpus);
  add(job.given.user_time, component.given.user_time);
  add(job.given.system_time, component.given.system_time);
  add(job.given.peak_memory_bytes, component.given.peak_memory_bytes);
  if (job.given.gpu_model.empty()) job.given.gpu_model = component.given.gpu_model;
  job.lacks_gpus |= component.lacks_gpus;
  job.measured_as += " " + component.measured_as;
  if (job.nodes.empty() || component.nodes.empty()) return;
  Strings nodes = expand_hostlist(job.nodes + "," + component.nodes);
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  job.nodes = compress_hostlist(nodes);
}

// A heterogeneous job is one job, with the id and the state of its first component.
void join_components(std::vector<SlurmJob>& jobs) {
  std::map<std::string, std::vector<SlurmJob*>> leaders;
  for (SlurmJob& job : jobs) {
    if (!job.id.ends_with("+0")) continue;
    job.id.resize(job.id.size() - 2);
    job.view.form.is_heterogeneous = true;
    job.lacks_memory_option = false;
    leaders[job.id].push_back(&job);
  }
  for (SlurmJob& job : jobs) {
    if (!contains(job.id, "+")) continue;
    // Each run has a record of its own, and each component its own time of submission.
    const std::vector<SlurmJob*>& runs = leaders[std::string(split(job.id, "+")[0])];
    const auto distance = [&](const SlurmJob* run) {
      return std::chrono::abs(run->submitted - job.submitted);
    };
    const auto leader = std::ranges::min_element(runs, {}, distance);
    if (leader != runs.end() && distance(*leader) <= 5s) add_component(**leader, job);
  }
  std::erase_if(jobs, [](const SlurmJob& job) { return contains(job.id, "+"); });
}

// The accounting also begins a new record for a job that is resized.
bool was_requeued(const SlurmJob& job) {
  return job.is_record && (job.state == "REQUEUED" || job.state == "RESIZING");
}

std::optional<Ending> ending_of(const SlurmJob& job) {
  const std::string_view state = split(job.state, " ")[0];
  const std::string said = "Slurm reports " + job.state;
  if (state == "COMPLETED") return Ending::exited(0);
  if (state == "CANCELLED") return Ending::by_request();
  if (state == "TIMEOUT" || state == "DEADLINE") return Ending::failed(reason::time_limit, said);
  if (state == "OUT_OF_MEMORY") return Ending::failed(reason::out_of_memory, said);
  if (state == "NODE_FAIL" || state == "BOOT_FAIL") return Ending::failed(reason::node_failure, said);
  if (state == "PREEMPTED") return Ending::failed(reason::preempted, said);
  if (was_requeued(job)) return Ending::failed(reason::preempted, said);
  if (state != "FAILED" && state != "LAUNCH_FAILED") return std::nullopt;
  if (job.reason == "JobLaunchFailure" && job.signal > 32)
    return Ending::failed(reason::start_failed, said + " (JobLaunchFailure)");
  Ending never_began = Ending::failed(reason::start_failed, fmt::format("{} ({})", said, job.reason));
  // Slurm keeps a record of a job that it has refused, with a status that reads as a signal.
  if (job.nodes.empty()) return never_began;
  if (job.signal != 0) return Ending::signalled(job.signal);
  if (job.exit_code != 0) return Ending::exited(job.exit_code);
  return never_began;
}

bool is_in_queue(const SlurmJob& job) {
  if (was_requeued(job)) return false;
  return job.state == "PENDING" || job.state.starts_with("REQUEUE") || job.state.ends_with("_HOLD") ||
         job.state == "SPECIAL_EXIT";
}

// The job has nodes, but the script has not been started, and Slurm may yet take the nodes back.
bool is_being_set_up(const SlurmJob& job) {
  return job.state == "CONFIGURING" || (job.state == "RUNNING" && job.reason == "Prolog");
}

bool is_leaving(const SlurmJob& job) {
  return job.state == "COMPLETING" || (job.state == "REQUEUED" && !job.is_record);
}

std::string waiting_text(const SlurmJob& job) {
  if (job.state == "CONFIGURING") return "Slurm: its nodes are being made ready";
  if (job.reason.empty()) return "Slurm: not yet considered";
  if (job.reason == "JobHeldUser") return "Slurm: JobHeldUser (held until its owner releases it)";
  if (job.reason == "JobHeldAdmin") return "Slurm: JobHeldAdmin (held until an administrator releases it)";
  if (job.reason == "launch failed requeued held")
    return "Slurm: launch failed requeued held (a node's prolog or slurmd failed, and the job is held until "
           "it is released)";
  return "Slurm: " + job.reason;
}

// Slurm can give an id out twice, so an id alone is no identity. A requeued job gets a new submit time.
std::string identity_of(const SlurmJob& job) { return fmt::format("{} {} ", job.id, job.uid); }
std::string key_of(const SlurmJob& job) {
  return identity_of(job) + std::to_string(job.submitted.time_since_epoch() / 1s);
}

Event event_of(const SlurmJob& job) {
  Event event{.at = current_time(), .local_id = job.id, .scheduler_key = key_of(job)};
  // While a job leaves its nodes, Slurm counts only what the job has yet to give back.
  SchedulersView& view = event.view.emplace(job.view);
  view.requested.wall_time = job.given.time_limit;
  if (is_leaving(job)) {
    view.form = {};
  } else {
    const auto gpus = job.given.gpus ? job.given.gpus : view.form.gpus;
    view.requested = {job.processors, job.node_count, job.given.memory_bytes, gpus, job.given.time_limit};
    event.queued_at = job.submitted;
  }
  if (is_in_queue(job) || is_being_set_up(job)) {
    event.waiting_for = waiting_text(job);
    event.requeued = job.restarts > 0 && !is_leaving(job);
    if (job.state == "PENDING") event.estimated_start = job.started;
    return event;
  }
  // In a federation, the cluster where a job was submitted says REVOKED once another cluster has started the
  // job.
  if (job.state == "REVOKED") {
    event.kind = Event::started;
    return event;
  }
  if (!job.nodes.empty()) {
    event.kind = Event::started;
    // While a requeued job leaves its nodes, Slurm already gives the earliest time of its next start.
    if (!is_leaving(job) || job.restarts == 0) event.started_at = job.started;
    event.nodes = job.nodes;
    event.measured_as = job.measured_as;
    if (!is_leaving(job)) event.usage = job.given;
    event.usage.processors = job.processors;
  }
  if (job.state == "SUSPENDED") event.waiting_for = "Slurm: suspended";
  if (job.state == "STOPPED") event.waiting_for = "Slurm: suspended by SIGSTOP";
  if (const auto ending = ending_of(job)) {
    event.kind = Event::exited;
    event.at = job.ended.value_or(event.at);
    event.ending = *ending;
    if (event.started_at) event.usage.allocated_time = job.time_used;
  }
  return event;
}

ListedJob listed(const SlurmJob& job) {
  const auto index = index_in(job.id);
  const bool has_nodes = !job.nodes.empty() && !is_in_queue(job) && !is_leaving(job);
  return {.id = job.id,
          .key = key_of(job),
          .identity = identity_of(job),
          .uid = job.uid,
          .account = job.user.empty() ? job.uid : job.user,
          .name = job.name,
          .project = job.view.project,
          .number = job.number,
          .tag = job.tag,
          .attempt = job.attempt,
          .script = job.script,
          .submitted = job.submitted,
          .restarts = job.restarts,
          .held_by_user = job.state == "PENDING" && job.reason == "JobHeldUser",
          .is_held = job.state == "PENDING" && job.reason.starts_with("JobHeld"),
          .pinned_to = job.required_nodes,
          .is_leaving = is_leaving(job),
          .runs_elsewhere = job.state == "REVOKED",
          .ended_by_itself = job.state == "COMPLETED" || job.state == "FAILED",
          .array_id = index ? std::string(split(job.id, "_")[0]) : "",
          .array_index = index.value_or(0),
          .lacks_gpus = job.lacks_gpus && has_nodes,
          .lacks_memory_option = job.lacks_memory_option && has_nodes,
          .was_requeued = was_requeued(job),
          .may_be_requeued =
              job.is_record && (was_requeued(job) || job.state == "NODE_FAIL" || job.state == "PREEMPTED"),
          .readied_nodes = is_being_set_up(job) ? job.nodes : "",
          .event = event_of(job)};
}

}  // namespace

std::string field_text(std::string_view field) { return clean_text(unless_null(trim(field))); }

// "7:0" in later releases; 22.05 prints the raw wait status, 1792.
void read_exit_code(std::string_view text, SlurmJob& job) {
  const auto parts = split(text, ":");
  const auto first = parse_number<std::int64_t>(parts[0]).value_or(0);
  if (parts.size() > 1) {
    job.exit_code = static_cast<int>(first);
    job.signal = parse_number<int>(parts[1]).value_or(0);
  } else {
    job.exit_code = static_cast<int>((first >> 8) & 0xff);
    job.signal = static_cast<int>(first & 0x7f);
  }
}

std::optional<Duration> duration_in(std::string_view field) {
  const MaybeCount seconds = slurm_duration(trim(field));
  if (!seconds) return std::nullopt;
  return from_seconds(*seconds);
}

// "512M" or "1.50G".
std::optional<std::int64_t> bytes_in(std::string_view text) {
  const size_t unit = text.empty() ? std::string_view::npos : std::string_view("KMGTP").find(text.back());
  if (unit == std::string_view::npos) return std::nullopt;
  const double bytes =
      parse_number<double>(text.substr(0, text.size() - 1)).value_or(0) * std::pow(1024, unit + 1);
  if (bytes > 0 && bytes < 1e18) return static_cast<std::int64_t>(bytes);
  return std::nullopt;
}

std::string_view resource_in(std::string_view trackable_resources, std::string_view name) {
  for (const auto item : words(trackable_resources, ", ")) {
    if (item.starts_with(name) && item.substr(name.size()).starts_with('='))
      return item.substr(name.size() + 1);
  }
  return "";
}

// The GPUs are there only if the site has Slurm keep count of them, and their models likewise.
Usage given_in(std::string_view trackable_resources, std::string_view time_limit) {
  constexpr std::string_view of_a_model = "gres/gpu:";
  Usage given{.memory_bytes = bytes_in(resource_in(trackable_resources, "mem")),
              .gpus = parse_number<std::int64_t>(resource_in(trackable_resources, "gres/gpu")),
              .time_limit = duration_in(time_limit)};
  Strings models;
  std::int64_t with_a_model = 0;
  for (const auto item : words(trackable_resources, ", ")) {
    if (!item.starts_with(of_a_model)) continue;
    const auto parts = split(item.substr(of_a_model.size()), "=");
    models.push_back(clean_text(parts.front()));
    with_a_model += parse_number<std::int64_t>(parts.back()).value_or(0);
  }
  given.gpu_model = join(models, "+");
  if (!given.gpus && with_a_model > 0) given.gpus = with_a_model;
  return given;
}

std::optional<std::int64_t> index_in(std::string_view id) {
  const auto parts = split(id, "_");
  return parts.size() == 2 ? parse_number<std::int64_t>(parts[1]) : std::nullopt;
}

// A work key that Slurm has chosen as the user's default starts with a star.
std::string project_in(const OutputRows& row, ProjectUse use) {
  const std::string work_key = use == ProjectUse::wckey ? replace_all(field_text(row["WCKey"]), "*", "") : "";
  return work_key.empty() ? field_text(row["Account"]) : work_key;
}

std::vector<ListedJob> all_listed(std::vector<SlurmJob> jobs) {
  join_components(jobs);
  std::vector<ListedJob> rows;
  rows.reserve(jobs.size());
  std::ranges::transform(jobs, std::back_inserter(rows), listed);
  return rows;
}

}  // namespace besd
