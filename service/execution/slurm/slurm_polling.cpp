// The half of SlurmExecutor that finds out what has happened.
#include <unordered_map>

#include <unistd.h>

#include "common/accounts.h"
#include "dynattrs/model/hostlist.h"
#include "service/execution/slurm/slurm_executor.h"

namespace besd {

namespace {

constexpr Time config_kept_for = 300 * one_second;
// slurmctld saves its state within seconds. Until then a crash can undo a release.
constexpr Time saved_after = 15 * one_second;

// The owner can change the comment, or the directory; either is enough.
bool bears_token(const SlurmJob& row, const Job& job) {
  return row.comment == job.token || row.directory == job.folder();
}

// By number where it is known, since an account can have several names.
bool belongs_to(const SlurmJob& row, const std::string& account) {
  const auto entry = find_account(account);
  return entry ? std::to_string(entry->uid) == row.uid : row.user == account;
}

// A requeued job keeps these, and gets a new submit time.
std::string id_and_uid(const std::string& key) { return key.substr(0, key.rfind(' ')); }

std::string token_in(const SlurmJob& row) { return row.directory.substr(row.directory.rfind('-') + 1); }

}  // namespace

void SlurmExecutor::poll() {
  const Time began = current_time();
  const auto period = static_cast<Time>(settings_.poll_seconds * one_second);
  std::vector<SlurmJob> rows;
  std::vector<SlurmNode> nodes;
  std::set<std::string> unseen_accounts;
  try {
    if (began - config_read_at_ > config_kept_for) read_config();
    rows = list_jobs(unseen_accounts);
    nodes = slurm_.nodes();
    problems_.worked("Slurm");
  } catch (const std::exception& error) {
    problems_.failed("Slurm", error.what());
    // Nothing can end and be purged while the controller is down.
    const bool controller_down = contains(lower(error.what()), "unable to contact");
    for (auto& entry : tracked_) {
      if (controller_down && entry.second.alive_at >= last_poll_) entry.second.alive_at = current_time();
    }
    must_poll_first_ = true;
    config_read_at_ = 0;
    next_poll_ = current_time() + period;
    set_contact(false);
    return;
  }

  std::vector<const SlurmJob*> strangers;
  Sightings seen = match(rows, strangers);
  if (discover(strangers)) seen = match(rows, strangers);
  known_keys_.clear();
  for (const SlurmJob& row : rows) known_keys_.insert(row.key());
  // Nodes first, so that whoever sees a job's new state also sees its allocation.
  publish_nodes(std::move(nodes), seen);

  ByAccount gone;
  for (auto& [id, tracked] : tracked_) {
    const auto row = seen.find(id);
    if (tracked.ended || (row == seen.end() && (tracked.slurm_id.empty() ||
                                                unseen_accounts.contains(tracked.job->activity.account))))
      continue;
    if (row != seen.end() && row->second->event().kind != Event::exited) {
      follow(tracked, *row->second);
    } else if (tracked.job->ours()) {
      gone[tracked.job->activity.account].push_back(&tracked);
    } else {
      settle(tracked, row != seen.end() ? row->second : nullptr, {.claimed = true});
    }
  }
  for_each_account("reading results", gone,
                   [&](const auto& account, const auto& jobs) { settle_all(account, jobs, seen); });

  must_poll_first_ = false;
  last_poll_ = began;
  next_poll_ = current_time() + period;
  set_contact(true);
}

std::vector<SlurmJob> SlurmExecutor::list_jobs(std::set<std::string>& unseen_accounts) {
  std::vector<SlurmJob> rows = slurm_.jobs();
  if (!keeps_jobs_private() || geteuid() == 0) return rows;
  // With PrivateData=jobs we may see only our own. A hidden job must not be taken for a vanished one.
  std::set<std::string> accounts;
  for (const auto& entry : tracked_) accounts.insert(entry.second.job->activity.account);
  accounts.erase(account_of(geteuid()).name);
  for (const SlurmJob& row : rows) accounts.erase(row.user);
  for (const auto& account : accounts) {
    try {
      for (SlurmJob& row : slurm_.jobs(account)) {
        if (row.user == account) rows.push_back(std::move(row));
      }
      problems_.worked("listing jobs as " + account);
    } catch (const std::exception& error) {
      problems_.failed("listing jobs as " + account, error.what());
      unseen_accounts.insert(account);
      pauses_.pause(account, 3 * static_cast<Time>(settings_.poll_seconds * one_second));
    }
  }
  return rows;
}

SlurmExecutor::Sightings SlurmExecutor::match(const std::vector<SlurmJob>& rows,
                                              std::vector<const SlurmJob*>& strangers) {
  std::unordered_map<std::string, Tracked*> by_token;
  std::unordered_map<std::string, Tracked*> by_id;
  for (auto& entry : tracked_) {
    const Job& job = *entry.second.job;
    if (job.ours()) by_token[job.token] = &entry.second;
    if (!job.ours() && !entry.second.ended) by_id[id_and_uid(job.activity.scheduler_key)] = &entry.second;
  }
  const auto find = [](const auto& index, const std::string& key) {
    return index.contains(key) ? index.at(key) : nullptr;
  };

  Sightings seen;
  strangers.clear();
  for (const SlurmJob& row : rows) {
    Tracked* ours = by_token.contains(token_in(row)) ? by_token[token_in(row)] : find(by_token, row.comment);
    if (ours != nullptr && !bears_token(row, *ours->job)) ours = nullptr;
    // What sbatch left when its answer was lost. Any other job with the token is the job's own child.
    const bool as_we_submit = ours != nullptr && ours->slurm_id != row.id && row.held() &&
                              row.comment == ours->job->token && belongs_to(row, ours->job->activity.account);
    if (as_we_submit && ours->slurm_id.empty() && !ours->ended) {
      ours->slurm_id = row.id;
      to_submit_.erase(ours->job->activity.id);
    }
    if (ours != nullptr && ours->slurm_id == row.id) {
      seen[ours->job->activity.id] = &row;
    } else if (as_we_submit) {
      known_keys_.insert(row.key());
      for_each_account(
          "cancelling", {{ours->job->activity.account, {}}},
          [&](const auto& account, const auto& /*jobs*/) { slurm_.run_as(account, "scancel", {row.id}); });
    } else if (const Tracked* foreign = find(by_id, id_and_uid(row.key()))) {
      seen[foreign->job->activity.id] = &row;
    } else if (!known_keys_.contains(row.key())) {
      strangers.push_back(&row);
    }
  }
  return seen;
}

bool SlurmExecutor::discover(const std::vector<const SlurmJob*>& strangers) {
  for (const SlurmJob* row : strangers) {
    events().discover({.owner = {Owner::Kind::account, row->user},
                       .account = row->user,
                       .name = row->name,
                       .project = row->account,
                       .submitted = row->submitted},
                      row->event());
  }
  if (strangers.empty() || !events().flush()) return false;
  take_new_orders();
  return true;
}

void SlurmExecutor::publish_nodes(std::vector<SlurmNode> nodes, const Sightings& seen) {
  std::map<std::string, std::vector<ActivityId>> activities_by_node;
  for (const auto& [id, row] : seen) {
    if (row->state == "PENDING") continue;
    cluster_.release(id);
    if (row->event().kind != Event::started) continue;
    for (const auto& node : expand_hostlist(row->nodes)) activities_by_node[node].push_back(id);
  }
  cluster_.update(std::move(nodes), activities_by_node);
}

void SlurmExecutor::follow(Tracked& tracked, const SlurmJob& row) {
  const Activity& activity = tracked.job->activity;
  const Time now = current_time();
  tracked.alive_at = now;
  if (activity.cancel_requested) to_cancel_.insert(activity.id);
  Event event = row.event();
  if (tracked.job->ours() && row.state == "PENDING") {
    const Time in_slurm_for = now - std::max(tracked.handed_in, row.submitted);
    if (!row.held() && in_slurm_for > saved_after) tracked.release_settled = true;
    // A hold that comes after our release has stuck is the user's or an operator's own.
    if (row.held() && !tracked.release_settled &&
        (row.reason == "JobHeldUser" || in_slurm_for <= saved_after)) {
      releases_due_ = tracked.needs_release = true;
      event.waiting_for = "submitted to Slurm";
    }
    if (!row.required_nodes.empty() && settings_.policy != Policy::scheduler &&
        in_slurm_for > static_cast<Time>(settings_.steer_seconds * one_second)) {
      cluster_.release(activity.id);
      for_each_account("steering", {{activity.account, {}}}, [&](const auto& account, const auto& /*jobs*/) {
        slurm_.run_as(account, "scontrol", {"update", "JobId=" + row.id, "ReqNodeList="});
      });
    }
  }
  std::string told =
      fmt::format("{} {} {} {}", int{event.kind}, event.scheduler_key, event.nodes, event.waiting_for);
  // A job that is completing has no nodes left, but has not gone back to the queue.
  const bool says_nothing = event.kind == Event::waiting && event.waiting_for.empty();
  if (!says_nothing && std::exchange(tracked.last_told, told) != told)
    events().report(activity.id, std::move(event));
}

void SlurmExecutor::settle_all(const std::string& account, const std::vector<Tracked*>& jobs,
                               const Sightings& seen) {
  Strings folders;
  for (const Tracked* tracked : jobs) folders.push_back(tracked->job->folder());
  std::vector<BatchNotes> notes;
  try {
    notes = slurm_.batch_notes(account, folders);
  } catch (const RunnerRefused&) {
    notes.assign(jobs.size(), {.claimed = true});  // It may have run, so it must not run again.
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    const auto row = seen.find(jobs[i]->job->activity.id);
    settle(*jobs[i], row != seen.end() ? row->second : nullptr, notes[i]);
  }
}

// For a job that has ended, or that Slurm no longer lists.
void SlurmExecutor::settle(Tracked& tracked, const SlurmJob* row, const BatchNotes& notes) {
  const Job& job = *tracked.job;
  const auto noted = read_script_notes(notes.text, job.spec);
  if (row != nullptr) {
    Event event = row->event();
    if (!noted && event.ending.exit_code == cannot_claim_status) {
      event.ending =
          notes.claimed
              ? Ending::failed(reason::lost, "an earlier start of the job left no word of how it ended")
              : Ending::failed(
                    reason::start_failed,
                    "the node cannot write in the job's folder; jobs.folder must be on a shared file system");
    }
    // The script knows better why a job failed, but only Slurm knows what it did to the job.
    if (noted && (row->state == "COMPLETED" || row->state == "FAILED")) event.ending = noted->ending;
    if (noted) {
      event.at = noted->at;
      event.started_at = noted->started_at;
      event.usage = {.processors = event.usage.processors,
                     .user_time = noted->usage.user_time,
                     .system_time = noted->usage.system_time};
    }
    end(tracked, event);
    return;
  }
  if (notes.away) return;
  Event event = noted.value_or(
      Event{Event::exited, current_time(),
            Ending::failed(reason::lost, "Slurm no longer knows the job, and left no word of how it ended")});
  if (job.activity.cancel_requested && !event.ending.exit_code) event.ending = Ending::by_request();
  // Slurm lists an ended job for MinJobAge. One that is gone sooner was lost in a crash of the controller.
  const Time listed_for = [this] {
    const std::lock_guard lock(shared_mutex_);
    return config_ ? config_->min_job_age : 0;
  }();
  const bool dropped = listed_for == 0 || current_time() - tracked.alive_at < listed_for;
  if (notes.claimed || !dropped || job.activity.cancel_requested) {
    end(tracked, event);
    return;
  }
  log_warning("Slurm lost job {} before it ran; activity {} is submitted again", tracked.slurm_id,
              job.activity.id);
  tracked.slurm_id.clear();
  to_submit_.insert(job.activity.id);
}

}  // namespace besd
