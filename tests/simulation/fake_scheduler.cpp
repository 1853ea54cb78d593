#include "tests/simulation/fake_scheduler.h"

#include "service/execution/batch/job_script.h"

namespace besd::simulation {

std::string FakeScheduler::submit(const std::string& account, const std::string& tag, const std::string& path,
                                  std::int64_t attempt) {
  const std::string folder = begin_attempt(path, attempt);
  const std::string id = std::to_string(next_id_++);
  const std::string identity = fmt::format("{} {} ", id, account);
  const std::string key = identity + std::to_string(to_milliseconds(world_.wall()));
  const Event waiting{.waiting_for = "its turn", .local_id = id, .scheduler_key = key};
  copies_.push_back({{.id = id,
                      .key = key,
                      .identity = identity,
                      .account = account,
                      .name = tag,
                      .tag = tag,
                      .attempt = attempt,
                      .submitted = world_.wall(),
                      .event = waiting},
                     folder});
  world_.record("the scheduler takes a job", id + " " + folder);
  return id;
}

std::string FakeScheduler::begin_attempt(const std::string& path, std::int64_t attempt) {
  if (attempt > 0) folder(folder_of_attempt(path, attempt - 1)).is_spent = true;
  return folder_of_attempt(path, attempt);
}

void FakeScheduler::cancel(const std::string& account, const std::string& id) {
  for (Copy& copy : copies_) {
    if (copy.row.id == id && copy.row.account == account && copy.stage != Stage::ended) stop(copy);
  }
}

std::vector<ListedJob> FakeScheduler::list() {
  const size_t purged = std::erase_if(copies_, [this](const Copy& copy) {
    const bool is_old =
        copy.stage == Stage::ended && world_.steady() - copy.ended_at >= ended_jobs_listed_for;
    if (is_old && !has_accounting) folder(copy.folder).result_was_forgotten = true;
    return is_old;
  });
  if (purged > 0) world_.record("the scheduler purges ended jobs");
  std::vector<ListedJob> rows;
  // As when a site makes jobs private. It is for one listing only, since the settings here never say so.
  if (!was_hidden_ && world_.strikes(Trouble::hidden_listing, 10)) {
    world_.record("a listing hides every job");
    was_hidden_ = true;
    return rows;
  }
  rows.reserve(copies_.size());
  for (const Copy& copy : copies_) rows.push_back(copy.row);
  return rows;
}

FolderReport FakeScheduler::inspect(const FolderCheck& check) {
  Folder& found = folder(begin_attempt(check.folder, check.attempt));
  if (!found.claimed && !check.closing_note.empty()) {
    if (world_.planted == PlantedFault::folder_is_not_closed)
      return {FolderReport::claimed, check.closing_note};
    world_.record("a folder is closed", check.folder);
    found.claimed = true;
    found.notes = check.closing_note;
  }
  if (!found.claimed || world_.planted == PlantedFault::claim_is_not_seen) return {FolderReport::unclaimed};
  FolderReport report{FolderReport::claimed, found.notes, found.messages};
  const bool awaits_result = contains(found.notes, "\nexec") && !contains(found.notes, "\nresult ");
  if (awaits_result && check.result && contains(found.notes, " n1 " + check.result->copy_id + " ")) {
    world_.record("a script's result is noted", check.folder);
    found.notes += check.result->note;
  }
  return report;
}

void FakeScheduler::advance_a_job() {
  Copy* copy = pick_live_copy();
  if (copy == nullptr) return;
  switch (copy->stage) {
    case Stage::waiting:
      if (!is_up_) break;
      copy->stage = Stage::launched;
      copy->row.event.kind = Event::started;
      copy->row.event.started_at = world_.wall();
      copy->row.event.nodes = "n1";
      world_.record("a script starts", copy->row.id);
      break;
    case Stage::launched:
      claim(*copy);
      break;
    case Stage::claimed:
      run_program(*copy);
      break;
    case Stage::running:
      exit_program(*copy);
      break;
    case Stage::exited:
      if (!is_up_) break;
      copy->row.ended_by_itself = true;
      end(*copy, Ending::exited(copy->exit_code));
      break;
    case Stage::ended:
      break;
  }
}

void FakeScheduler::cancel_as_operator() {
  Copy* copy = pick_live_copy();
  if (copy == nullptr || !is_up_) return;
  world_.record("an operator cancels", copy->row.id);
  folder(copy->folder).cancelled_by_operator = true;
  stop(*copy);
}

void FakeScheduler::fail_a_node() {
  Copy* copy = pick_live_copy();
  if (copy == nullptr || copy->stage == Stage::waiting || !is_up_) return;
  world_.record("a node fails", copy->row.id);
  folder(copy->folder).killed = true;
  end(*copy, Ending::failed(reason::node_failure, "its node failed"));
}

void FakeScheduler::preempt() {
  Copy* copy = pick_live_copy();
  if (copy == nullptr || copy->stage == Stage::waiting || copy->folder.empty() || !is_up_) return;
  world_.record("a job is preempted", copy->row.id);
  Folder& its = folder(copy->folder);
  if (copy->stage == Stage::claimed) its.killed = true;
  if (copy->stage == Stage::running) {
    its.preempted = true;
    its.messages = copy->row.id + " preempted";
    if (!its.is_of_script)
      note(*copy, fmt::format("terminated\nexit 143 {}", to_milliseconds(world_.wall())));
  }
  ListedJob& row = copy->row;
  ++row.restarts;
  row.event = {.waiting_for = "its turn", .local_id = row.id, .scheduler_key = row.key, .requeued = true};
  copy->stage = Stage::waiting;
  accounting_.push_back(row);
}

void FakeScheduler::save_state() {
  if (!is_up_) return;
  for (Copy& copy : copies_) copy.saved = true;
  saved_next_id_ = next_id_;
}

void FakeScheduler::crash() {
  world_.record("the scheduler crashes");
  is_up_ = false;
  ++starts_;
  next_id_ = saved_next_id_;
  for (const Copy& copy : copies_) {
    if (copy.saved) continue;
    world_.record("the scheduler drops a job", copy.row.id);
    Folder& its = folder(copy.folder);
    its.dropped = true;
    if (copy.stage == Stage::claimed || copy.stage == Stage::running) its.killed = true;
  }
  std::erase_if(copies_, [](const Copy& copy) { return !copy.saved; });
}

bool FakeScheduler::is_idle() const {
  return std::ranges::all_of(copies_, [](const Copy& copy) { return copy.stage == Stage::ended; });
}

FakeScheduler::Copy* FakeScheduler::pick_live_copy() {
  std::vector<Copy*> live;
  for (Copy& copy : copies_) {
    if (copy.stage != Stage::ended) live.push_back(&copy);
  }
  return live.empty() ? nullptr : live[world_.below(live.size())];
}

void FakeScheduler::claim(Copy& copy) {
  Folder& its = folder(copy.folder);
  const bool checks_claim = !copy.folder.empty() && world_.planted != PlantedFault::script_ignores_claim;
  const bool comes_back = its.is_of_script && copy.has_claimed;
  if (its.is_spent || (its.claimed && checks_claim && !comes_back)) {
    world_.record("a script finds its folder claimed", copy.row.id);
    copy.exit_code = cannot_claim_status;
    copy.stage = Stage::exited;
    return;
  }
  world_.record("a script claims its folder", copy.row.id);
  its.claimed = true;
  copy.has_claimed = true;
  copy.stage = Stage::claimed;
}

void FakeScheduler::run_program(Copy& copy) {
  world_.record("a program runs", copy.row.id);
  Folder& its = folder(copy.folder);
  const bool is_again =
      its.is_of_script && contains(its.notes, " n1 " + copy.row.id + " ") && copy.row.restarts > 0;
  if (is_again) world_.record("a script runs again", copy.row.id);
  ++(is_again ? its.runs_again : its.runs);
  its.exit_code.reset();
  its.messages.clear();
  its.notes =
      fmt::format("start {} n1 {} {}\n", to_milliseconds(world_.wall()), copy.row.id, copy.row.restarts);
  if (its.is_of_script) note(copy, "exec");
  copy.stage = Stage::running;
}

void FakeScheduler::exit_program(Copy& copy) {
  world_.record("a program exits", copy.row.id);
  copy.exit_code = world_.one_in(3) ? 7 : 0;
  if (!folder(copy.folder).is_of_script)
    note(copy, fmt::format("exit {} {}", copy.exit_code, to_milliseconds(world_.wall())));
  folder(copy.folder).exit_code = copy.exit_code;
  copy.stage = Stage::exited;
}

void FakeScheduler::stop(Copy& copy) {
  if (copy.stage == Stage::running && !folder(copy.folder).is_of_script)
    note(copy, fmt::format("terminated\nexit 143 {}", to_milliseconds(world_.wall())));
  end(copy, Ending::by_request());
}

void FakeScheduler::end(Copy& copy, const Ending& ending) {
  world_.record(ending.cancelled ? "the scheduler cancels a job" : "the scheduler ends a job", copy.row.id);
  copy.stage = Stage::ended;
  copy.ended_at = world_.steady();
  copy.row.event.kind = Event::exited;
  copy.row.event.at = world_.wall();
  copy.row.event.ending = ending;
  accounting_.push_back(copy.row);
}

void FakeScheduler::note(const Copy& copy, const std::string& line) {
  folder(copy.folder).notes += line + "\n";
}

}  // namespace besd::simulation
