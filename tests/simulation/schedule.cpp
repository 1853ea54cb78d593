#include "tests/simulation/schedule.h"

namespace besd::simulation {

namespace {

constexpr size_t storm_steps = 400;
constexpr size_t most_calm_rounds = 300;

}  // namespace

Schedule::Schedule(World& world, StoreWriter& store)
    : world_(world), store_(store), scheduler_(world), dispatcher_(world, scheduler_) {
  for (const ActivityId id : store_.find({}, unbounded)) store_.remove(id);
}

void Schedule::run() {
  for (int trouble = 0; trouble < static_cast<int>(Trouble::count); ++trouble) {
    if (world_.one_in(2)) world_.allow(static_cast<Trouble>(trouble));
  }
  jobs_to_submit_ = 1 + world_.below(4);
  // Jobs that are slow stay long in each state. Those that are quick pass through it unseen.
  const size_t slowness = 1 + world_.below(40);
  start_service();
  for (size_t step = 0; step < storm_steps; ++step) {
    take_ordinary_step();
    if (world_.one_in(slowness)) scheduler_.advance_a_job();
    make_trouble();
  }
  settle();
  judge();
}

void Schedule::take_ordinary_step() {
  if (world_.one_in(2)) dispatcher_.advance_a_call();
  if (world_.one_in(8)) world_.pass(Duration(1 + world_.below(4000)));
  if (world_.one_in(40)) dispatcher_.deliver_a_late_request();
  if (world_.one_in(60)) scheduler_.save_state();
  if (!scheduler_.is_up() && world_.one_in(20)) end_outage();
  if (!service_) {
    if (world_.one_in(10)) start_service();
    return;
  }
  if (world_.one_in(3)) service_->step_tracker();
  if (world_.one_in(5)) service_->commit();
  if (jobs_to_submit_ > 0 && world_.one_in(25)) submit();
}

void Schedule::make_trouble() {
  if (service_ && world_.strikes(Trouble::service_crash, 70)) crash_service();
  if (service_ && world_.strikes(Trouble::client_cancel, 100)) cancel();
  if (world_.strikes(Trouble::operator_cancel, 200)) scheduler_.cancel_as_operator();
  if (world_.strikes(Trouble::node_failure, world_.has_retries ? 40 : 200)) scheduler_.fail_a_node();
  if (world_.strikes(Trouble::preemption, 60)) scheduler_.preempt();
  if (world_.strikes(Trouble::long_pause, 200)) pause(ended_jobs_listed_for + 10s);
  if (scheduler_.is_up() && world_.strikes(Trouble::outside_job, 150)) scheduler_.submit("ann", "", "");
  if (scheduler_.is_up() && world_.strikes(Trouble::scheduler_outage, 150)) {
    scheduler_.crash();
    dispatcher_.drop_late_requests();
  }
  if (world_.strikes(Trouble::clock_step, 150)) {
    constexpr std::array<Duration, 4> steps{-48h, -10min, 10min, 48h};
    world_.record("the wall clock is stepped");
    world_.step_wall_clock(steps.at(world_.below(steps.size())));
    clock_was_stepped_ = true;
  }
}

void Schedule::submit() {
  Job job{.activity = {.owner = {Owner::Kind::login, "someone"}, .account = world_.one_in(3) ? "bob" : "ann"},
          .tag = fmt::format("tag{}", jobs_to_submit_--),
          .jobs_folder = "/jobs",
          .spec = {.executable = "program"}};
  if (world_.has_scripts && world_.one_in(2))
    job.spec = {.script = "#!/bin/sh", .scheduler_may_requeue = true};
  if (world_.has_retries) job.spec.retries = 2;
  const auto acknowledge = [this, job](Answer<Submitted> answer) mutable {
    job.activity.id = value_of(std::move(answer)).id;
    world_.record("a job is accepted", job.folder());
    accepted_[job.activity.id] = {job.folder(), world_.steady()};
  };
  service_->engine().submit(job, {}, {unbounded}, acknowledge);
}

void Schedule::cancel() {
  if (accepted_.empty()) return;
  const auto place = static_cast<std::ptrdiff_t>(world_.below(accepted_.size()));
  const ActivityId id = std::next(accepted_.begin(), place)->first;
  const auto permit = [](const Activity& /*any*/) {};
  const auto acknowledge = [this, id](const Answer<Answers<Activity>>& /*answer*/) {
    world_.record("a client cancels", accepted_.at(id).folder);
    accepted_.at(id).cancel_acknowledged = true;
  };
  service_->engine().cancel({id}, permit, acknowledge);
}

void Schedule::start_service() {
  world_.record("the service starts");
  const auto changed = [](const Activity& /*activity*/) {};
  const auto ended = [this](const std::shared_ptr<const Job>& job, Phase /*last*/) { note_end(*job); };
  EngineListener listener{changed, ended};
  listener.plan_retry = [](const Activity& failed, const JobSpec& spec) {
    return plan_retry(failed, spec, {});
  };
  service_.emplace(world_, store_, dispatcher_, std::move(listener));
}

void Schedule::crash_service() {
  world_.record("the service crashes");
  dispatcher_.orphan_calls();
  service_.reset();
}

void Schedule::pause(Duration length) {
  dispatcher_.finish_all_calls();
  world_.record("time passes");
  world_.pass(length);
}

// An outage lasts for longer than a poll and a command's deadline, so a running service hears of it.
void Schedule::end_outage() {
  pause(poll_interval);
  if (service_) service_->step_tracker();
  pause(60s);
  world_.record("the scheduler is back");
  scheduler_.come_back();
}

// Ends when nothing is left to do. A service that is stuck runs out of rounds.
void Schedule::settle() {
  world_.calm_down();
  world_.record("all is calm");
  if (!scheduler_.is_up()) end_outage();
  if (!service_) start_service();
  for (size_t round = 0; round < most_calm_rounds; ++round) {
    service_->commit();
    service_->step_tracker();
    dispatcher_.finish_all_calls();
    dispatcher_.deliver_a_late_request();
    service_->commit();
    const bool all_ended = store_.total({}, State::pending) + store_.total({}, State::running) == 0;
    const bool all_still = all_ended && scheduler_.is_idle() && dispatcher_.is_idle();
    if (all_still && service_->tracks_nothing()) return;
    for (int steps = 0; steps < 3; ++steps) scheduler_.advance_a_job();
    world_.pass(all_still ? Duration(10min) : poll_interval);
  }
  throw Violation("a job never ended");
}

void Schedule::note_end(const Job& job) {
  const Activity& activity = job.activity;
  world_.record("an activity ends",
                fmt::format("{} {} {}", job.folder(), name_of(activity.state), activity.reason.text));
  if (!job.ours()) return;
  Accepted& accepted = accepted_.at(activity.id);
  const Folder& truth = scheduler_.folder(folder_of_attempt(accepted.folder, activity.attempt()));
  accepted.runs_at_end = truth.runs + truth.runs_again;
  accepted.ended_at = world_.steady();
}

}  // namespace besd::simulation
