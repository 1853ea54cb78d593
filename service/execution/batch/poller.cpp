#include "service/execution/batch/poller.h"

namespace besd {

namespace {

constexpr Duration config_kept_for = 5min;
constexpr Duration hurried_interval = 200ms;

std::string failure_text(const Command& command, const CommandResult& result) {
  const std::string program = Path(command.arguments.at(0)).filename();
  const std::string& said = result.errors.empty() ? result.output : result.errors;
  return fmt::format("{} failed: {}", program, clean_text(trim(said)));
}

}  // namespace

template <class Result>
void Poller::ask(const std::string& account, Query<Result> query, std::function<void(Result)> answered,
                 std::function<void(const Failure&)> failed) {
  std::vector<AccountCommand> commands;
  commands.reserve(query.commands.size());
  for (const Command& command : query.commands) commands.push_back({command});

  auto done = [this, query = std::move(query), answered = std::move(answered),
               failed = std::move(failed)](CommandRunner::Results results) {
    Strings outputs;
    for (CommandResult& result : results) {
      if (result.status != 0) {
        const bool down = result.status > 0 && class_of(result, parts_.driver) == ErrorClass::later;
        return failed({failure_text(query.commands.at(outputs.size()), result), down});
      }
      outputs.push_back(std::move(result.output));
    }
    Result parsed;
    try {
      parsed = query.parse(outputs);
    } catch (const std::exception& error) {
      return failed({error.what()});
    }
    answered(std::move(parsed));
  };
  parts_.runner.run(Purpose::poll, account, std::move(commands), std::move(done));
}

template <class Result>
void Poller::ask_or_give_up(Query<Result> query, std::function<void(Result)> answered) {
  ask("", std::move(query), std::move(answered), [this](const Failure& failure) { give_up(failure); });
}

void Poller::step() {
  const SteadyTime now = parts_.clock.steady();
  if (listing_ || now < next_poll_) return;
  ++polls_begun_;
  listing_ = {.number = polls_begun_, .began = uptime()};
  began_at_ = now;
  hurried_ = false;
  if (now >= config_expires_) {
    read_config();
  } else {
    list_jobs();
  }
}

void Poller::hurry() {
  hurried_ = true;
  next_poll_ = std::min(next_poll_, parts_.clock.steady() + hurried_interval);
}

void Poller::read_config() {
  ask_or_give_up<SchedulerConfig>(parts_.driver.config(), [this](SchedulerConfig config) {
    parts_.status.set_config(std::move(config));
    config_expires_ = parts_.clock.steady() + config_kept_for;
    list_jobs();
  });
}

void Poller::list_jobs() {
  ask_or_give_up<std::vector<ListedJob>>(parts_.driver.jobs(), [this](std::vector<ListedJob> jobs) {
    listing_->jobs = std::move(jobs);
    list_hidden_jobs();
  });
}

// Where jobs are private we may see only our own. A hidden job must not be taken for a vanished one.
void Poller::list_hidden_jobs() {
  std::set<std::string> accounts;
  if (parts_.status.keeps_jobs_private() && !parts_.settings.sees_all_jobs) {
    accounts = listener_.accounts_with_jobs();
    accounts.erase(parts_.settings.own_account);
    for (const ListedJob& job : listing_->jobs) accounts.erase(job.account);
  }
  accounts_awaited_ = accounts.size();
  for (const auto& account : accounts) list_jobs_of(account);
  if (accounts.empty()) list_nodes();
}

void Poller::list_jobs_of(const std::string& account) {
  const std::string subject = "listing jobs as " + account;
  const auto count_answer = [this] {
    --accounts_awaited_;
    if (accounts_awaited_ == 0) list_nodes();
  };
  const auto answered = [=, this](std::vector<ListedJob> jobs) {
    for (ListedJob& job : jobs) {
      if (job.account == account) listing_->jobs.push_back(std::move(job));
    }
    problems_.worked(subject);
    count_answer();
  };
  const auto failed = [=, this](const Failure& failure) {
    listing_->unseen_accounts.insert(account);
    problems_.failed(subject, failure.text);
    count_answer();
  };
  ask<std::vector<ListedJob>>(account, parts_.driver.jobs(), answered, failed);
}

// After the jobs, so that a job which is listed as running is counted on its node.
void Poller::list_nodes() {
  ask_or_give_up<std::vector<ListedNode>>(parts_.driver.nodes(), [this](std::vector<ListedNode> nodes) {
    listing_->nodes = std::move(nodes);
    succeed();
  });
}

void Poller::succeed() {
  SchedulerListing listing = std::move(*listing_);
  schedule_next();
  in_contact_ = true;
  last_found_down_.reset();
  problems_.worked(parts_.driver.name());
  listener_.take_listing(std::move(listing));
  parts_.status.note_poll(true);
}

void Poller::give_up(const Failure& failure) {
  const SteadyTime now = parts_.clock.steady();
  if (failure.scheduler_is_down) {
    downtime_ += now - last_found_down_.value_or(began_at_);
    last_found_down_ = now;
  } else {
    last_found_down_.reset();
  }
  hurried_ = false;
  schedule_next();
  in_contact_ = false;
  config_expires_ = SteadyTime::min();  // It may come back with other settings.
  problems_.failed(parts_.driver.name(), failure.text);
  listener_.lose_contact();
  parts_.status.note_poll(false);
}

void Poller::schedule_next() {
  listing_.reset();
  next_poll_ = parts_.clock.steady() + parts_.settings.poll_interval;
  if (hurried_) hurry();
}

}  // namespace besd
