#include "service/execution/local/local_executor.h"

#include <fcntl.h>

#include "service/execution/batch/pooled_dispatcher.h"
#include "service/execution/folders/folder_watch.h"
#include "service/model/activity/refusal.h"
#include "service/model/placement/site.h"

namespace besd {

namespace {

Strings name_of_device(const Device& device) { return {device.kind, device.model, device.id}; }

bool names_device(const Strings& name, const Device& device) {
  return name == name_of_device(device) || (device.has_unique_id() && name.at(2) == device.id);
}

std::string measured_name(ActivityId id) { return fmt::format("activity-{}", id); }

Event shepherd_event(const TaskState& state) {
  Event event =
      state.finished() ? exit_event_from(state.notes["result"]) : Event{Event::started, current_time()};
  if (state.claimed()) event.started_at = from_milliseconds(state.notes["claim"].get<std::int64_t>());
  return event;
}

std::string gpu_models_in(const std::vector<Strings>& devices) {
  std::set<std::string> models;
  for (const Strings& device : devices) {
    if (device.at(0) == "gpu") models.insert(device.at(1));
  }
  return join({models.begin(), models.end()}, "+");
}

}  // namespace

LocalExecutor::LocalExecutor(LocalSettings settings, NodeCache& nodes, const RunnerClient& runner,
                             const CredentialFiles& secrets, MountWatch& mounts)
    : WithMailbox("local-jobs", 500ms),
      settings_(std::move(settings)),
      nodes_(nodes),
      runner_(runner),
      secrets_(secrets),
      mounts_(mounts),
      collector_(settings_.collector),
      job_probe_(settings_.collector.root),
      limits_(settings_.launcher_socket, settings_.limits_verdict),
      watch_(settings_.journals, [this] { wake(); }) {}

void LocalExecutor::admit(const JobSpec& spec) const {
  if (!spec.needs.partition.empty())
    throw Refusal(Refusal::unsupported,
                  "besd:Partition: this service runs jobs on one machine, and has no partitions",
                  {"besd:Partition"});
}

std::shared_ptr<const SiteRules> LocalExecutor::site_rules() const {
  static const auto devices_unknown = std::make_shared<const SiteRules>(SiteRules{.may_gain_devices = true});
  // Before begin(), nothing has been measured.
  const auto measured = machine();
  return measured && measured->is_complete ? Backend::site_rules() : devices_unknown;
}

void LocalExecutor::begin(EventSink& events) {
  for (const Order& order : take_orders()) take_over(order.job);
  list_jobs_to_measure();
  // Two readings, so that the first answer already has utilisations.
  collector_.collect(current_time());
  std::this_thread::sleep_for(50ms);
  measure();
  std::set<std::string> tags;
  for (const auto& entry : running_) tags.insert(entry.second.job->attempt_tag());
  for (const auto& tag : remove_other_journals(settings_.journals, tags))
    orphans_[tag] = grant_in(Journal(settings_.journals, tag).inspect().notes);
  keep_limits();
  publish();
  nodes_.keep_scheduled({settings_.node_name});
  WithMailbox::begin(events);
  // The first tick comes at once, too soon after the reading above to measure anything.
  sampler_.emplace("sampler", from_seconds(settings_.sample_seconds), [this, first = true]() mutable {
    if (!first) measure();
    first = false;
  });
}

void LocalExecutor::stop() {
  sampler_.reset();
  WithMailbox::stop();
}

void LocalExecutor::measure() {
  auto collected = std::make_shared<const Collected>(collector_.collect(current_time()));
  std::unique_lock lock(machine_mutex_);
  const std::vector<ShepherdedJob> jobs = jobs_to_measure_;
  lock.unlock();
  nodes_.report(settings_.node_name, {shown_inventory(*collected), collected->sample,
                                      job_probe_.measure(jobs, collected->devices)});
  lock.lock();
  machine_ = std::move(collected);
}

void LocalExecutor::list_jobs_to_measure() {
  std::vector<ShepherdedJob> jobs;
  jobs.reserve(running_.size());
  for (const auto& [id, running] : running_) {
    ShepherdedJob& job = jobs.emplace_back(ShepherdedJob{{measured_name(id), running.shepherd}});
    for (const Strings& name : running.grant.devices)
      job.devices.push_back({.kind = name.at(0), .model = name.at(1), .id = name.at(2)});
  }
  const std::lock_guard lock(machine_mutex_);
  jobs_to_measure_ = std::move(jobs);
}

std::shared_ptr<const Collected> LocalExecutor::machine() const {
  const std::lock_guard lock(machine_mutex_);
  return machine_;
}

void LocalExecutor::work() {
  carry_out_orders([this](const Order& order) {
    if (order.kind != Order::forget) {
      take_over(order.job);
    } else {
      drop(order.id);
    }
    if (order.kind == Order::hold) confirm_hold(*order.job);
  });
  for (const auto& [id, job] : std::exchange(cancelled_, {}))
    report(*job, {Event::exited, current_time(), Ending::by_request()});
  try {
    follow_orphans();
    follow_running();
    keep_limits();
    start_waiting();
  } catch (const std::exception& error) {
    problems_.failed("following jobs", error.what());
  }
  publish();
}

void LocalExecutor::take_over(const std::shared_ptr<const Job>& job) {
  const ActivityId id = job->activity.id;
  if (ended_.contains(id)) return;
  if (last_wait_reason_.first == id) last_wait_reason_ = {};
  folder_obstacles_.erase(id);
  if (running_.contains(id)) {
    running_[id].job = job;
    return;
  }
  // First, so that a job whose cancel or hold must wait for the journal does not start meanwhile.
  waiting_.erase(id);
  const Json notes = Journal(settings_.journals, job->attempt_tag()).inspect().notes;
  if (notes.empty() && job->activity.phase == Phase::queued) return add_unstarted(job);
  // What became of the job is for follow_running to find out.
  orphans_.erase(job->attempt_tag());
  running_[id] = {job, grant_in(notes)};
}

// A job that has been launched is not confirmed, so the job's owner learns that the hold came too late.
void LocalExecutor::confirm_hold(const Job& job) {
  const ActivityId id = job.activity.id;
  if (running_.contains(id) || ended_.contains(id)) return;
  if (job.activity.held) {
    confirmed_holds_.insert(id);
    report(job, {.kind = Event::waiting, .waiting_for = hold_confirmation});
  } else if (confirmed_holds_.erase(id) > 0) {
    // The confirmation may reach the engine after this release, and must not have the last word.
    report(job, {.kind = Event::waiting, .waiting_for = waiting_for_its_turn});
  }
}

// A held job is not kept, since a release hands the job over again.
void LocalExecutor::add_unstarted(const std::shared_ptr<const Job>& job) {
  const Activity& activity = job->activity;
  if (activity.cancel_requested) {
    cancelled_[activity.id] = job;
    return;
  }
  if (activity.held) return;
  waiting_[activity.id] = job;
  if (!activity.parent) return;
  WaitingArray& array = waiting_arrays_[*activity.parent];
  // An update may have changed the needs, so they are read again.
  array = {.last_element = std::max(array.last_element, activity.id)};
}

// After a restore, the job's end may have been found in the job's folder while we still had the job.
void LocalExecutor::drop(ActivityId id) {
  waiting_.erase(id);
  cancelled_.erase(id);
  confirmed_holds_.erase(id);
  if (const auto running = running_.extract(id))
    orphans_[running.mapped().job->attempt_tag()] = running.mapped().grant;
  if (const auto ended = ended_.extract(id)) Journal(settings_.journals, ended.mapped()).remove();
}

LocalExecutor::Grant LocalExecutor::grant_in(const Json& notes) {
  return {notes.value("processors", Count{0}), notes.value("memory", Count{0}),
          notes.value("devices", std::vector<Strings>{})};
}

void LocalExecutor::follow_orphans() {
  std::erase_if(orphans_, [this](const auto& orphan) {
    const Journal journal(settings_.journals, orphan.first);
    if (journal.is_at_work()) return false;
    journal.remove();
    return true;
  });
}

void LocalExecutor::follow_running() {
  // follow() may erase its own entry.
  for (auto next = running_.begin(); next != running_.end();) {
    Running& running = next->second;
    ++next;
    const std::string subject = fmt::format("following job {}", running.job->activity.id);
    try {
      follow(running);
      problems_.worked(subject);
    } catch (const std::exception& error) {
      problems_.failed(subject, error.what());
    }
  }
}

void LocalExecutor::follow(Running& running) {
  const auto job = running.job;
  const Activity& activity = job->activity;
  const Journal journal(settings_.journals, job->attempt_tag());
  const TaskState state = journal.inspect();
  Event event = shepherd_event(state);
  if (state.claimed()) {
    event.measured_as = measured_name(activity.id);
    event.usage.processors = running.grant.processors;
    event.usage.memory_bytes = activity.requested.memory_bytes;
    event.usage.gpus = activity.requested.gpus;
    event.usage.gpu_model = gpu_models_in(running.grant.devices);
    event.usage.time_limit = activity.requested.wall_time;
  }

  if (state.alive && !state.finished()) {
    if (activity.cancel_requested) journal.ask_to_stop();
    if (!state.claimed() || running.start_reported) return;
    running.start_reported = true;
    running.shepherd = state.notes.value("pid", 0);
    // First, since a running job that a round does not list counts as idle.
    list_jobs_to_measure();
    report(*job, event);
    return;
  }

  const bool has_run = state.claimed() || activity.phase == Phase::executing;
  const bool was_claimed = state.finished() && state.notes["result"].value("was_claimed", false);
  if (has_run && (!state.finished() || was_claimed)) {
    const auto found = end_without_result(*job, event, was_claimed);
    if (!found) return;
    event = *found;
  }
  const bool had_grant = running.grant.processors > 0;
  running_.erase(activity.id);
  list_jobs_to_measure();
  if (!has_run && !activity.cancel_requested) return add_unstarted(job);
  if (!has_run) event.ending = Ending::by_request();
  event.kind = Event::exited;
  // Whoever sees the job's end must see the job's processors free.
  if (had_grant) publish();
  report(*job, event);
}

// The journal does not say how the job ended. After a restore the job's folder does, and otherwise the job
// was lost. Nothing if the folder cannot be read just now.
std::optional<Event> LocalExecutor::end_without_result(const Job& job, Event known, bool was_claimed) {
  const std::string& account = job.activity.account;
  if (pauses_.paused(account) || !mounts_.obstacle_for(job).empty()) return std::nullopt;
  const FolderReport folder =
      inspect_as_account(runner_, account, {{.folder = job.folder(), .attempt = job.activity.attempt()}})
          .front();
  if (folder.kind == FolderReport::away && std::filesystem::exists(job.jobs_folder)) {
    pauses_.pause(account);
    return std::nullopt;
  }
  if (auto noted = noted_end(folder, job)) return noted;
  if (was_claimed) return known;
  const char* why = "the job's shepherd was killed, or the machine restarted, before the job ended";
  known.ending = Ending::failed(job.activity.retries ? reason::node_failure : reason::lost, why);
  kill_leftovers(job);
  return known;
}

void LocalExecutor::kill_leftovers(const Job& job) {
  try {
    runner_.call(job.activity.account, job_request("kill-leftovers", job));
  } catch (const std::exception& error) {
    log_warning("job {} was lost, and its processes may still run: {}", job.activity.id, error.what());
  }
}

// An element's outline leaves out the needs, so the needs are read once for the array.
const Requirements& LocalExecutor::needs_of(const Job& job) {
  if (!job.activity.parent || job.has_own_description()) return job.spec.needs;
  std::optional<Requirements>& needs = waiting_arrays_.at(*job.activity.parent).needs;
  if (!needs) needs = job.whole().spec.outline().needs;
  return *needs;
}

// The next job that is not of the same array. An array's elements have consecutive ids.
LocalExecutor::Jobs::iterator LocalExecutor::after_siblings_of(const Job& job) {
  if (!job.activity.parent) return waiting_.upper_bound(job.activity.id);
  return waiting_.upper_bound(waiting_arrays_.at(*job.activity.parent).last_element);
}

void LocalExecutor::keep_limits() {
  std::map<std::string, Limits> jobs;
  for (const auto& [id, running] : running_)
    jobs[running.job->attempt_tag()] = {running.grant.processors, running.grant.memory_bytes};
  for (const auto& [tag, grant] : orphans_) jobs[tag] = {grant.processors, grant.memory_bytes};
  limits_.keep_up(jobs);
}

bool LocalExecutor::waits_for_folder(const Job& job) {
  const std::string obstacle = mounts_.obstacle_for(job);
  const ActivityId id = job.activity.id;
  if (obstacle.empty()) return false;
  if (std::exchange(folder_obstacles_[id], obstacle) != obstacle)
    report(job, {.kind = Event::waiting, .waiting_for = obstacle});
  return true;
}

void LocalExecutor::start_waiting() {
  std::erase_if(folder_obstacles_, [this](const auto& entry) {
    const auto job = waiting_.find(entry.first);
    if (job == waiting_.end()) return true;
    if (!mounts_.obstacle_for(*job->second).empty()) return false;
    report(*job->second, {.kind = Event::waiting, .waiting_for = waiting_for_its_turn});
    if (last_wait_reason_.first == entry.first) last_wait_reason_ = {};
    return true;
  });
  std::erase_if(waiting_arrays_, [this](const auto& array) {
    const auto first = waiting_.upper_bound(array.first);
    return first == waiting_.end() || first->first > array.second.last_element;
  });
  std::map<ActivityId, Count> running_elements;  // By array.
  for (const auto& entry : running_) ++running_elements[entry.second.job->activity.parent.value_or(0)];
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto job = next->second;
    ++next;  // launch() erases the entry.
    if (waits_for_folder(*job)) continue;
    Count& siblings = running_elements[job->activity.parent.value_or(0)];
    const bool waits_for_siblings = job->spec.most_at_once > 0 && siblings >= job->spec.most_at_once;
    if (waits_for_siblings || pauses_.paused(job->activity.account)) {
      next = after_siblings_of(*job);
      continue;
    }
    const auto collected = machine();
    const auto taken = std::make_shared<const Allocation>(allocation(collected->inventory, *collected));
    const Node node{.name = settings_.node_name,
                    .inventory = {collected, &collected->inventory},
                    .allocation = taken,
                    .totals = compute_totals(collected->inventory, taken.get(), nullptr, std::nullopt)};
    const Requirements needs = with_models_respelt(needs_of(*job), {&node});
    const Verdict verdict = find_fit(needs, {&node}).verdict;
    if (verdict.when == When::now) {
      launch(job, grant_for(needs, *collected), *collected);
      ++siblings;
    } else if (verdict.when == When::later) {
      const std::pair wait_reason(job->activity.id, next_in_line + explain(verdict));
      if (wait_reason != last_wait_reason_)
        report(*job, {.kind = Event::waiting, .waiting_for = wait_reason.second});
      last_wait_reason_ = wait_reason;
      return;
    } else if (!job->has_own_description()) {
      // A job whose hardware has gone waits for the hardware to come back, and holds nobody up.
      next = after_siblings_of(*job);
    }
  }
}

void LocalExecutor::launch(const std::shared_ptr<const Job>& job, const Grant& grant,
                           const Collected& machine) {
  // Each variable is set, if only to nothing, so that a job sees no device but its own.
  std::map<std::string, std::string> variables;
  for (const auto& variable : device_variables_) variables[variable];
  if (!machine.is_complete) variables.insert({{nvidia_variable, ""}, {amd_variable, ""}});
  for (const Device& device : machine.devices) {
    if (device.variable.empty()) continue;
    std::string& ids = variables[device.variable];
    if (std::ranges::count(grant.devices, name_of_device(device)) == 0) continue;
    if (!ids.empty()) ids += ',';
    ids += device.id;
  }
  Json request = job_request("run", *job);
  if (job->spec.has_caller_variables) secrets_.add_variables(array_tag_in(job->tag), request);
  request["devices"] = variables;
  request["environment"] = {{"PATH", settings_.search_path},
                            {"BES_ACTIVITY_ID", std::to_string(job->activity.id)}};
  request["facts"] = {
      {"id", job->activity.id}, {"node", settings_.node_name}, {"processors", grant.processors}};
  if (job->activity.parent)
    request["facts"].update({{"array", *job->activity.parent}, {"index", job->activity.array_index}});

  // Counted as running first: if the launch breaks off, only the journal can say whether the job started.
  waiting_.erase(job->activity.id);
  running_[job->activity.id] = {job, grant};
  publish();
  try {
    // The job's account may not write to its cgroup, so the shepherd gets the file open.
    const Path cgroup = limits_.make_cgroup(job->attempt_tag(), {grant.processors, grant.memory_bytes});
    const Descriptor members = cgroup.empty() ? Descriptor() : open_file(cgroup / "cgroup.procs", O_WRONLY);
    if (members) request["cgroup"] = cgroup;
    const Json note{
        {"processors", grant.processors}, {"memory", grant.memory_bytes}, {"devices", grant.devices}};
    Journal(settings_.journals, job->attempt_tag())
        .launch(runner_, job->activity.account, request, note, members);
    problems_.worked("starting jobs as " + job->activity.account);
  } catch (const RunnerRefused& refused) {
    running_.erase(job->activity.id);
    publish();
    report(*job, {Event::exited, current_time(), Ending::failed(reason::start_failed, refused.what())});
  } catch (const std::exception& error) {
    problems_.failed("starting jobs as " + job->activity.account, error.what());
    pauses_.pause(job->activity.account);
    wake();
  }
}

LocalExecutor::Grant LocalExecutor::grant_for(const Requirements& needs, const Collected& machine) const {
  const Inventory& inventory = machine.inventory;
  Grant grant{needs.exclusive ? inventory.processors.value_or(0) : needs.total_processors(),
              needs.memory_on_one_node()};
  std::vector<Strings> held;
  for (const Grant* other : grants()) std::ranges::copy(other->devices, std::back_inserter(held));
  const auto is_in_use = [&](const Device& device) {
    return std::ranges::any_of(held, [&](const Strings& name) { return names_device(name, device); });
  };
  auto wanted = take_resources(needs.resources, inventory.resources, allocation(inventory, machine).resources)
                    .value_or(std::vector<Count>{});
  for (size_t i = 0; i < wanted.size(); ++i) {
    for (const Device& device : machine.devices) {
      const bool suitable =
          device.kind == inventory.resources[i].kind && device.model == inventory.resources[i].model;
      if (wanted[i] == 0 || !suitable || is_in_use(device)) continue;
      grant.devices.push_back(name_of_device(device));
      --wanted[i];
    }
  }
  return grant;
}

std::vector<const LocalExecutor::Grant*> LocalExecutor::grants() const {
  std::vector<const Grant*> all;
  all.reserve(running_.size() + orphans_.size());
  for (const auto& entry : running_) all.push_back(&entry.second.grant);
  for (const auto& entry : orphans_) all.push_back(&entry.second);
  return all;
}

Allocation LocalExecutor::allocation(const Inventory& inventory, const Collected& machine) const {
  Allocation sum{.resources = std::vector<Count>(inventory.resources.size())};
  for (const auto& [id, running] : running_) {
    if (running.grant.processors > 0) sum.activities.push_back(id);
  }
  for (const Grant* grant : grants()) {
    sum.processors += grant->processors;
    sum.memory_bytes += grant->memory_bytes;
    for (Strings device : grant->devices) {
      const auto present =
          std::ranges::find_if(machine.devices, [&](const Device& one) { return names_device(device, one); });
      // A job that holds a dead device takes nothing from the working devices.
      if (present == machine.devices.end() && machine.is_complete) continue;
      if (present != machine.devices.end()) device = name_of_device(*present);
      for (size_t i = 0; i < inventory.resources.size(); ++i) {
        if (inventory.resources[i].kind == device.at(0) && inventory.resources[i].model == device.at(1))
          ++sum.resources[i];
      }
    }
  }
  return sum;
}

// Until a slow probe has answered, the devices shown are the devices known before the restart.
Inventory LocalExecutor::shown_inventory(const Collected& collected) const {
  Inventory inventory = collected.inventory;
  const auto earlier = collected.is_complete ? nullptr : nodes_.reported_inventory(settings_.node_name);
  if (earlier) inventory.resources = earlier->resources;
  return inventory;
}

void LocalExecutor::publish() {
  const auto collected = machine();
  for (const Device& device : collected->devices) {
    if (!device.variable.empty()) device_variables_.insert(device.variable);
  }
  const Inventory inventory = shown_inventory(*collected);
  nodes_.schedule(settings_.node_name, inventory, allocation(inventory, *collected));
}

void LocalExecutor::report(const Job& job, Event event) {
  if (event.started_at && event.nodes.empty()) event.nodes = settings_.node_name;
  if (event.kind == Event::exited) ended_[job.activity.id] = job.attempt_tag();
  events().report(job.activity.id, std::move(event));
}

}  // namespace besd
