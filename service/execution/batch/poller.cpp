#include "service/execution/batch/poller.h"

namespace besd {

namespace {

constexpr Duration config_kept_for = 5min;
constexpr Duration hurried_pause = 200ms;
constexpr Duration stragglers_awaited_for = 1500ms;
// Listing more nodes than this takes far longer than listing a few jobs, so an early poll leaves the nodes
// out.
constexpr size_t most_nodes_listed_early = 500;
constexpr const char* reading_config = "reading the scheduler's settings";

using Jobs = std::vector<ListedJob>;

}  // namespace

std::optional<LookStamp> JobListing::look_at(const std::string& account) const {
  const auto own = own_looks.find(account);
  return own != own_looks.end() ? own->second : look;
}

void Poller::step() {
  deliver_if_ready();
  if (!listing_ && parts_.clock.steady() >= next_poll_) begin();
}

void Poller::hurry() {
  is_hurried_ = true;
  next_poll_ = std::min(next_poll_, parts_.clock.steady() + hurried_pause);
}

bool Poller::sees_all_jobs() const {
  return !parts_.status.keeps_jobs_private() || parts_.settings.sees_all_jobs;
}

void Poller::begin() {
  const SteadyTime now = parts_.clock.steady();
  ++polls_begun_;
  listing_ = {.look = {polls_begun_, now, config_poll_}};
  is_hurried_ = false;
  if (now >= config_expires_) read_config();
  // The first poll waits for the settings, since no listing can be judged without the settings.
  if (parts_.status.config()) list_jobs();
}

void Poller::read_config() {
  if (is_reading_config_) return;
  is_reading_config_ = true;
  const auto answered = [this, poll = polls_begun_](SchedulerConfig config) {
    take_config(std::move(config), poll);
  };
  const auto failed = [this](const QueryFailure& failure) {
    is_reading_config_ = false;
    if (!parts_.status.config()) return give_up(failure);
    problems_.failed(reading_config, failure.text);
  };
  ask<SchedulerConfig>(parts_.dispatcher, parts_.driver, Purpose::poll, "", parts_.driver.config(), answered,
                       failed);
}

void Poller::take_config(SchedulerConfig config, Count poll) {
  const auto before = parts_.status.config();
  if (before && before->started_at != config.started_at) ++era_;
  if (!config.private_jobs) has_seen_others_jobs_ = false;
  parts_.status.set_config(std::move(config));
  is_reading_config_ = false;
  problems_.worked(reading_config);
  config_poll_ = poll;
  config_expires_ = parts_.clock.steady() + config_kept_for;
  if (!before) list_jobs();
}

void Poller::list_jobs() {
  const auto answered = [this](Jobs jobs) {
    listing_->jobs = std::move(jobs);
    deliver_by_ = parts_.clock.steady() + stragglers_awaited_for;
    answers_awaited_ = 0;
    list_hidden_jobs();
    answers_awaited_ +=
        details_.ask_about(listing_->jobs, [this, poll = polls_begun_] { count_answer(poll); });
    // After the jobs, so that a job which is listed as running is counted on its node.
    listing_->leaves_out_nodes = node_count_ > most_nodes_listed_early && parts_.clock.steady() < nodes_due_;
    if (!site_.is_reading() && !listing_->leaves_out_nodes) read_site();
    deliver_if_ready();
  };
  const auto failed = [this](const QueryFailure& failure) { give_up(failure); };
  ask<Jobs>(parts_.dispatcher, parts_.driver, Purpose::poll, "",
            parts_.driver.jobs(*parts_.status.config(), ""), answered, failed);
}

// Where jobs are private we may see only our own jobs. A hidden job must not be taken for a vanished job.
void Poller::list_hidden_jobs() {
  if (sees_all_jobs()) return;
  std::set<std::string> accounts = listener_.accounts_with_jobs();
  accounts.erase(parts_.settings.own_account);
  for (const ListedJob& job : listing_->jobs) {
    accounts.erase(job.account);
    if (job.account != parts_.settings.own_account) has_seen_others_jobs_ = true;
  }
  for (const auto& account : accounts) {
    listing_->own_looks[account] = std::nullopt;
    if (accounts_asked_.insert(account).second) list_jobs_of(account);
  }
}

void Poller::list_jobs_of(const std::string& account) {
  const std::string subject = "listing jobs as " + account;
  const LookStamp look = listing_->look;
  ++answers_awaited_;
  const auto answered = [=, this](Jobs jobs) {
    std::erase_if(jobs, [&](const ListedJob& job) { return job.account != account; });
    own_listings_[account] = {look, std::move(jobs)};
    problems_.worked(subject);
    accounts_asked_.erase(account);
    count_answer(look.poll);
  };
  const auto failed = [=, this](const QueryFailure& failure) {
    problems_.failed(subject, failure.text);
    accounts_asked_.erase(account);
    count_answer(look.poll);
  };
  ask<Jobs>(parts_.dispatcher, parts_.driver, Purpose::lookup, account,
            parts_.driver.jobs(*parts_.status.config(), ""), answered, failed);
}

void Poller::read_site() {
  ++answers_awaited_;
  nodes_due_ = one_interval_from_now();
  site_.read([this, poll = polls_begun_](std::optional<SiteListing> site) {
    if (site) nodes_ = std::move(site->nodes).value_or(std::vector<ListedNode>());
    if (nodes_) node_count_ = nodes_->size();
    if (nodes_ && !deliver_by_ && in_contact_) {
      listener_.take_nodes(std::exchange(nodes_, std::nullopt).value());
      parts_.status.note_poll(true);
    }
    count_answer(poll);
  });
}

// No poll waits for what an earlier poll asked.
void Poller::count_answer(Count poll) {
  if (poll != polls_begun_) return;
  --answers_awaited_;
  deliver_if_ready();
}

void Poller::deliver_if_ready() {
  if (!deliver_by_) return;
  if (answers_awaited_ > 0 && parts_.clock.steady() < *deliver_by_) return;

  JobListing listing = std::move(*listing_);
  for (auto& [account, own] : std::exchange(own_listings_, {})) {
    const auto look = listing.own_looks.find(account);
    if (look == listing.own_looks.end()) continue;
    look->second = own.look;
    std::ranges::move(own.jobs, std::back_inserter(listing.jobs));
  }
  details_.complete(listing.jobs);
  // A poll without the nodes does not put off the regular poll.
  schedule_next(listing.leaves_out_nodes ? nodes_due_ : one_interval_from_now());
  in_contact_ = true;
  has_lost_contact_ = false;
  problems_.worked(parts_.driver.name());
  const bool has_nodes = nodes_.has_value();
  const auto age = std::chrono::ceil<Duration>(parts_.clock.steady() - listing.look.began);
  listener_.take_listing(std::move(listing), std::exchange(nodes_, std::nullopt));
  const bool is_whole = sees_all_jobs() || has_seen_others_jobs_;
  parts_.status.note_listing(is_whole ? std::optional(parts_.clock.wall() - age) : std::nullopt);
  // Without the nodes, part of the news is not renewed.
  if (has_nodes) parts_.status.note_poll(true);
}

void Poller::give_up(const QueryFailure& failure) {
  is_hurried_ = false;
  schedule_next(one_interval_from_now());
  in_contact_ = false;
  has_lost_contact_ = true;
  ++era_;
  config_expires_ = SteadyTime::min();  // The scheduler may come back with other settings.
  own_listings_.clear();
  nodes_.reset();
  problems_.failed(parts_.driver.name(), failure.text);
  listener_.lose_contact();
  parts_.status.note_listing(std::nullopt);
  parts_.status.note_poll(false);
}

SteadyTime Poller::one_interval_from_now() const {
  return parts_.clock.steady() + parts_.settings.poll_interval;
}

void Poller::schedule_next(SteadyTime unless_hurried) {
  listing_.reset();
  deliver_by_.reset();
  next_poll_ = unless_hurried;
  if (is_hurried_) hurry();
}

}  // namespace besd
