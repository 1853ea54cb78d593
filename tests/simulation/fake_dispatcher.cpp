#include "tests/simulation/fake_dispatcher.h"

namespace besd::simulation {

namespace {

CommandResult failure(const char* errors) { return {.status = 1, .errors = errors}; }

}  // namespace

void FakeDispatcher::run(Purpose /*purpose*/, const std::string& account,
                         std::vector<AccountCommand> commands, std::function<void(Results)> done) {
  const auto results = std::make_shared<Results>();
  auto step = [this, account, commands = std::move(commands), results] {
    results->push_back(attempt({account, commands.at(results->size()).command.arguments}));
    return results->back().status != 0 || results->size() == commands.size();
  };
  calls_.push_back({std::move(step), [results, done = std::move(done)] { done(std::move(*results)); }});
}

void FakeDispatcher::inspect(const std::string& /*account*/, std::vector<FolderCheck> checks,
                             std::function<void(std::vector<FolderReport>)> done) {
  const auto reports = std::make_shared<std::vector<FolderReport>>();
  auto step = [this, checks = std::move(checks), reports] {
    const FolderCheck& check = checks.at(reports->size());
    world_.record("a folder is read", check.folder);
    const bool is_away = world_.strikes(Trouble::folder_away, 4);
    // A call that fails may have closed the folder first.
    const bool takes_effect = !is_away || world_.one_in(2);
    reports->push_back(takes_effect ? scheduler_.inspect(check) : FolderReport());
    if (is_away) {
      world_.record("a folder is away");
      reports->back() = {FolderReport::away};
    }
    return reports->size() == checks.size();
  };
  calls_.push_back({std::move(step), [reports, done = std::move(done)] { done(std::move(*reports)); }});
}

// Its word is only a hint, so the tracker must do right whatever it says.
void FakeDispatcher::watch(const std::string& /*account*/, const std::string& /*folder*/,
                           Duration /*longest*/, std::function<void(bool)> done) {
  calls_.push_back({[] { return true; }, [this, done = std::move(done)] { done(world_.one_in(2)); }});
}

Query<SchedulerConfig> FakeDispatcher::config() const {
  const auto parse = [this](const std::string& output) {
    return SchedulerConfig{.started_at = output,
                           .has_accounting = scheduler_.has_accounting,
                           .ended_jobs_listed_for = ended_jobs_listed_for};
  };
  return {Command{{"config"}}, parse};
}

Query<std::vector<ListedJob>> FakeDispatcher::jobs(const SchedulerConfig& /*config*/,
                                                   const std::string& id) const {
  const auto parse = [this, id](const std::string& output) {
    std::vector<ListedJob> rows = listings_.at(std::stoul(output));
    if (!id.empty()) std::erase_if(rows, [&](const ListedJob& row) { return row.id != id; });
    return rows;
  };
  return {Command{{"jobs"}}, parse};
}

Query<std::vector<ListedJob>> FakeDispatcher::records(const SchedulerConfig& /*config*/,
                                                      const Strings& /*ids*/) const {
  return {Command{{"records"}}, jobs({}, "").parse};
}

Query<std::vector<ListedNode>> FakeDispatcher::nodes() const {
  const auto parse = [](const std::string& /*output*/) {
    return std::vector<ListedNode>{{"n1", {.processors = 64}}};
  };
  return {Command{{"nodes"}}, parse};
}

SubmitCommand FakeDispatcher::submit(const Job& job, const Placement& /*placement*/,
                                     const SchedulerConfig& /*config*/) const {
  const std::int64_t attempt = job.activity.attempt();
  scheduler_.folder(folder_of_attempt(job.folder(), attempt)).is_of_script = !job.spec.script.empty();
  return {Command{{"submit", job.tag, job.folder(), std::to_string(attempt)}}};
}

Command FakeDispatcher::cancel(const Strings& ids) const {
  Command command{{"cancel"}};
  command.arguments.insert(command.arguments.end(), ids.begin(), ids.end());
  return command;
}

CommandError FakeDispatcher::classify(std::string_view errors) const {
  const std::string_view said = trim(errors);
  if (said == "down") return {ErrorClass::later, Obstacle::no_contact};
  if (said == "full") return {ErrorClass::later, Obstacle::queue_full};
  if (said == "limit") return {ErrorClass::later, Obstacle::submit_limit};
  if (said == "refused") return {ErrorClass::refused};
  if (said == "odd")
    return {world_.planted == PlantedFault::lost_answer_is_a_refusal ? ErrorClass::refused
                                                                     : ErrorClass::unclear};
  return {ErrorClass::unclear, Obstacle::no_contact};
}

std::optional<Ending> FakeDispatcher::cause_in(std::string_view messages, const std::string& id) const {
  if (messages == id + " preempted") return Ending::failed(reason::preempted, "it was preempted");
  return std::nullopt;
}

void FakeDispatcher::advance_a_call() {
  if (calls_.empty()) return;
  advance(std::next(calls_.begin(), static_cast<std::ptrdiff_t>(world_.below(calls_.size()))));
}

void FakeDispatcher::finish_all_calls() {
  while (!calls_.empty()) advance(calls_.begin());
}

void FakeDispatcher::deliver_a_late_request() {
  if (late_requests_.empty()) return;
  const auto chosen =
      late_requests_.begin() + static_cast<std::ptrdiff_t>(world_.below(late_requests_.size()));
  world_.record("a request arrives late", chosen->words.at(0));
  perform(*chosen);
  late_requests_.erase(chosen);
}

void FakeDispatcher::orphan_calls() {
  std::erase_if(calls_, [this](const Call& /*call*/) { return world_.one_in(2); });
  for (Call& call : calls_) call.answer = [] {};
}

void FakeDispatcher::advance(std::list<Call>::iterator call) {
  if (!call->has_finished) {
    call->has_finished = call->step();
    return;
  }
  const std::function<void()> answer = std::move(call->answer);
  calls_.erase(call);
  answer();
}

CommandResult FakeDispatcher::attempt(const Request& request) {
  const std::string& verb = request.words.at(0);
  if (!scheduler_.is_up()) return failure("down");
  if (verb == "submit" && world_.strikes(Trouble::refusal, 8)) {
    world_.record("the scheduler refuses a job", request.words.at(2));
    scheduler_.folder(folder_of_attempt(request.words.at(2), std::stoi(request.words.at(3)))).refused = true;
    return failure("refused");
  }
  if (verb == "submit" && world_.strikes(Trouble::scheduler_busy, 3)) {
    world_.record("the scheduler is busy");
    if (world_.one_in(3)) return {.status = command_not_reached};
    return failure(world_.one_in(2) ? "full" : "limit");
  }

  const bool changes_something = verb == "submit" || verb == "cancel";
  if (!world_.strikes(Trouble::lost_answer, changes_something ? 2 : 12))
    return {.status = 0, .output = perform(request)};
  world_.record("an answer is lost", verb);
  const size_t fate = world_.below(3);
  if (fate == 0) perform(request);
  if (fate == 1 && changes_something) late_requests_.push_back(request);
  return failure(verb == "submit" && world_.one_in(2) ? "odd" : "timed out");
}

std::string FakeDispatcher::perform(const Request& request) {
  const Strings& words = request.words;
  if (words.at(0) == "submit")
    return scheduler_.submit(request.account, words.at(1), words.at(2), std::stoi(words.at(3)));
  if (words.at(0) == "jobs") {
    world_.record("jobs are listed");
    listings_.push_back(scheduler_.list());
    return std::to_string(listings_.size() - 1);
  }
  if (words.at(0) == "records") {
    world_.record("the accounting is asked");
    listings_.push_back(scheduler_.accounting());
    return std::to_string(listings_.size() - 1);
  }
  if (words.at(0) == "config") return std::to_string(scheduler_.starts());
  if (words.at(0) == "cancel") {
    for (size_t i = 1; i < words.size(); ++i) scheduler_.cancel(request.account, words[i]);
  }
  return "";
}

}  // namespace besd::simulation
