#include "service/core/notices/notifier.h"

#include "common/failure.h"
#include "common/process.h"
#include "service/core/notices/digests.h"
#include "service/core/notices/idle_gpus.h"
#include "service/core/notices/messages.h"

namespace besd {

namespace {

constexpr Duration longest_send = 30s;
constexpr Duration first_retry = 2s;
constexpr Duration longest_retry = 15min;
// Then the thread looks for news again, such as a job that must be warned.
constexpr Duration sending_for = 5s;

void run_with_input(const Strings& command, std::string input) {
  const CommandResult result = run_command({.arguments = command,
                                            .environment = current_environment(),
                                            .input = std::move(input),
                                            .deadline = longest_send,
                                            .most_output_bytes = 1 << 20});
  if (result.status != 0)
    fail("{} ended with status {}: {}", command.front(), result.status,
         shortened(std::string(trim(result.errors)), 300));
}

// Of one channel, since each gets the same.
void add_messages(std::vector<NoticeMessage>& messages, const Outbox& outbox,
                  const NoticeSettings& settings) {
  std::set<std::tuple<std::string, NoticeEvent, bool>> seen;
  for (const NoticeBatch& batch : outbox.batches(current_time())) {
    if (seen.emplace(batch.user, batch.event, batch.is_warning).second)
      messages.push_back(message_of(batch, outbox.first_notices_of(batch, most_notices_in_a_text), settings));
  }
}

}  // namespace

void Notifier::start(const std::string& page_url) {
  wording_.emplace(page_url);
  if (!parts_.settings.notices.is_on()) return;
  finder_.emplace(parts_, *wording_, /*is_patient=*/true);
  ticker_.emplace("notices", 1s, [this] { make_round(); });
}

void Notifier::stop() {
  is_stopping_ = true;
  ticker_.reset();
}

std::vector<Channel> Notifier::channels() const {
  std::vector<Channel> channels;
  if (!parts_.settings.notices.sendmail.empty()) channels.push_back(Channel::mail);
  if (!parts_.settings.notices.program.empty()) channels.push_back(Channel::program);
  return channels;
}

void Notifier::make_round() {
  const Path& file = parts_.settings.notices.file;
  const std::string subject = "keeping notices in " + file.string();
  try {
    if (!outbox_) outbox_.emplace(file, began_);
    collect();
    send_all();
    waiting_ = outbox_->waiting();
    problems_.worked(subject);
  } catch (const std::exception& error) {
    problems_.failed(subject, error.what());
    outbox_.reset();
  }
}

void Notifier::collect() {
  Outbox& outbox = outbox_.value();
  const Time now = current_time();
  Found found = finder_.value().find(outbox, now);
  IdleGpuFindings idle = find_idle_gpus(parts_, wording_.value(), outbox, now);
  std::ranges::move(idle.notices, std::back_inserter(found.notices));
  outbox.add(found.notices, channels(), found.progress, now);
  for (const auto& [id, why] : idle.to_cancel) {
    log_info("audit: terminate activity {}: {}", id, why);
    parts_.engine.report(id, {Event::cancel, now, Ending::failed(reason::idle_gpus, why)});
  }

  if (steady_now() < next_tidying_) return;
  next_tidying_ = steady_now() + 1h;
  if (const std::int64_t dropped = outbox.drop_old(channels(), now))
    log_warning("{} notices could not be sent, and are given up", dropped);
}

// Those that have failed go last, so that a mailer which hangs for one user delays no other for long.
void Notifier::send_all() {
  std::vector<NoticeBatch> batches = outbox_.value().batches(current_time());
  std::ranges::stable_partition(
      batches, [this](const NoticeBatch& batch) { return !retries_.contains({batch.channel, batch.user}); });
  const SteadyTime until = steady_now() + sending_for;
  std::set<std::pair<Channel, std::string>>
      served;  // One message for each in a round keeps the day's count right.
  for (const NoticeBatch& batch : batches) {
    if (is_stopping_ || steady_now() > until) return;
    const auto retry = retries_.find({batch.channel, batch.user});
    const bool is_due = retry == retries_.end() || retry->second.at <= steady_now();
    const bool is_allowed = batch.sent_in_a_day < parts_.settings.notices.most_per_day;
    if (is_due && is_allowed && served.emplace(batch.channel, batch.user).second) send(batch);
  }
}

// A mail only counts the notices that it has no room for. But a warning must name each job, and a program
// must get each, so those wait for another message.
void Notifier::send(NoticeBatch batch) {
  const NoticeSettings& settings = parts_.settings.notices;
  const bool is_for_program = batch.channel == Channel::program;
  const std::int64_t most = is_for_program ? most_activities_in_a_message : most_notices_in_a_text;
  if (is_for_program || batch.is_warning) batch = outbox_.value().first_part_of(batch, most);
  const std::vector<Notice> notices = outbox_.value().first_notices_of(batch, most);
  const NoticeMessage message = message_of(batch, notices, settings);
  const std::string subject = fmt::format("notices.{} for {}", name_of(batch.channel), batch.user);
  if (!handed_over_.contains({batch.channel, batch.last_row})) {
    try {
      if (batch.channel == Channel::mail)
        run_with_input(settings.sendmail, as_mail(message, notices, settings, current_time()));
      if (batch.channel == Channel::program) run_with_input(settings.program, as_json(message, notices));
    } catch (const std::runtime_error& error) {
      problems_.failed(subject, error.what());
      Retry& retry = retries_[{batch.channel, batch.user}];
      retry.pause = std::clamp(2 * retry.pause, first_retry, longest_retry);
      retry.at = steady_now() + retry.pause;
      return;
    }
    handed_over_.emplace(batch.channel, batch.last_row);
  }
  problems_.worked(subject);
  retries_.erase({batch.channel, batch.user});
  outbox_.value().note_sent(batch, current_time());
  handed_over_.erase({batch.channel, batch.last_row});
}

MaybeCount Notifier::waiting() const {
  if (!parts_.settings.notices.is_on()) return std::nullopt;
  return waiting_.load();
}

std::vector<NoticeMessage> Notifier::due(bool with_digest) const {
  const NoticeSettings& settings = parts_.settings.notices;
  const Time now = current_time();
  const Outbox sent(std::filesystem::exists(settings.file) ? settings.file : Path(), now);
  Found found = NoticeFinder(parts_, wording_.value(), /*is_patient=*/false).find(sent, now);
  std::ranges::move(find_idle_gpus(parts_, wording_.value(), sent, now).notices,
                    std::back_inserter(found.notices));
  if (with_digest)
    std::ranges::move(digests_for(parts_, wording_.value(), {now - 7 * one_day, now}),
                      std::back_inserter(found.notices));
  std::erase_if(found.notices, [&](const Notice& notice) { return sent.knows(notice.key); });

  Outbox trial(Path(), now);
  trial.add(found.notices, {Channel::mail}, found.progress, now);
  std::vector<NoticeMessage> messages;
  add_messages(messages, sent, settings);
  add_messages(messages, trial, settings);
  return messages;
}

std::vector<NoticeMessage> Service::due_notices(const Caller& caller, bool with_digest) const {
  authorize(caller, Action::read_notices);
  return parts_.notifier.due(with_digest);
}

}  // namespace besd
