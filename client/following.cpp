// These commands follow jobs to their end.
#include <iostream>
#include <set>
#include <thread>

#include "client/commands.h"
#include "client/elements.h"
#include "client/follower.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "client/output_copier.h"
#include "client/slurm_ids.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

void stop_checking(RemoteService* service) { service->set_while_waiting({}); }

// Ctrl-C ends the wait early, and stays pending for the caller.
void wait_until_interrupted(RemoteService& service, const std::function<void()>& long_poll) {
  struct WaitEnded : std::exception {};
  service.set_while_waiting([] {
    if (is_interrupt_pending()) throw WaitEnded();
  });
  const Handle<RemoteService, stop_checking> checking(&service);
  try {
    with_retries(long_poll);
  } catch (const WaitEnded&) {
    return;
  }
}

// Gives the activity in its final state. Ctrl-C, where the signal is caught, cancels `whole`, which is the
// job or its array.
Activity await_end(RemoteService& service, const std::string& id, const std::string& whole) {
  std::optional<Follower> follower;
  with_retries([&] { follower.emplace(service, Strings{id}); });
  while (true) {
    const Activity activity = follower.value().latest.begin()->second;
    if (take_interrupt() && (!activity.has_ended() || id != whole)) cancel_one(service, whole);
    if (activity.has_ended()) return activity;
    wait_until_interrupted(service, [&] { follower->wait_for_news(service, long_poll_seconds); });
  }
}

// Ctrl-C is taken as in await_end.
void copy_to_end(RemoteService& service, const Activity& job, const std::string& whole,
                 OutputCopier& copier) {
  bool may_write_more = !job.has_ended();
  while (may_write_more) {
    wait_until_interrupted(service, [&] { may_write_more = copier.copy_next(); });
    if (may_write_more && take_interrupt()) cancel_one(service, whole);
  }
  await_end(service, std::to_string(job.id), whole);
  with_retries([&] { copier.catch_up(); });
}

// An array's elements come one after another, in the order of their indexes. False if a log was refused.
bool copy_logs(RemoteService& service, const std::string& id, const LogOptions& options) {
  std::vector<Activity> jobs;
  with_retries([&] { jobs = jobs_of(service, {id}); });
  bool has_all = true;
  for (const Activity& job : jobs) {
    if (!job.moved_to.empty() && !options.follow)
      fail("job {} has moved to {}, which has its output", job.id, job.moved_to);
    const bool is_of_array = job.id != parse_number<ActivityId>(id);
    if (is_of_array && !job.started && (job.has_ended() || !options.follow)) continue;
    OutputCopier copier(service, std::to_string(job.id), options.tail);
    if (is_of_array) copier.heading = name_of_job(job) + ":";
    if (options.follow) {
      copy_to_end(service, job, id, copier);
    } else {
      copier.catch_up();
    }
    if (!copier.has_all()) has_all = false;
  }
  return has_all;
}

}  // namespace

Strings worth_a_row(RemoteService& service, const Strings& ids) {
  std::map<ActivityId, std::vector<ActivityId>> by_array;
  for (const Item<Activity>& item : with_summaries(service, ids)) {
    if (item) by_array[item->parent.value_or(0)].push_back(item->id);
  }
  std::set<ActivityId> rows;
  for (const auto& [array, members] : by_array) {
    if (array != 0 && members.size() > most_element_lines) {
      rows.insert(array);
    } else {
      rows.insert(members.begin(), members.end());
    }
  }
  Strings shown;
  for (const ActivityId id : rows) shown.push_back(std::to_string(id));
  return shown;
}

void with_retries(const std::function<void()>& call, const std::function<Count()>& progress) {
  constexpr Duration tried_for = 2min;
  std::optional<SteadyTime> give_up;
  Count reached = 0;
  while (true) {
    try {
      call();
      return;
    } catch (const Unreachable& error) {
      throw_if_interrupted();
      if (!give_up) say(fmt::format("{}; trying again", error.what()));
      const Count now_reached = progress ? progress() : 0;
      if (!give_up || now_reached > reached) give_up = steady_now() + tried_for;
      reached = now_reached;
      if (steady_now() > give_up) throw;
      std::this_thread::sleep_for(500ms);
    }
  }
}

Activity see_to_its_end(RemoteService& service, const std::string& id, bool copy_output) {
  catch_next_interrupt();
  try {
    if (copy_output) copy_logs(service, id, {.follow = true});
    return await_end(service, id, id);
  } catch (const Interrupted&) {
    // Ctrl-C came while a request was being tried again. The service may still take a cancel.
    cancel_one(service, id);
    throw;
  }
}

int wait_for_jobs(const GlobalOptions& global, const WaitOptions& options) {
  const std::optional<Duration>& timeout = options.timeout;
  Strings ids = options.ids;
  // For the service to answer the last questions.
  constexpr Duration grace = 3s;
  const SteadyTime deadline = steady_now() + timeout.value_or(std::chrono::years(100));
  struct GivenUp : std::exception {};
  const auto give_up_if_late = [&] {
    if (steady_now() > deadline + grace) throw GivenUp();
  };
  const auto in_time = [&](const std::function<void()>& call) {
    with_retries([&] {
      give_up_if_late();
      call();
    });
  };

  RemoteService service(global);
  if (timeout) service.set_while_waiting(give_up_if_late);
  try {
    const bool is_by_filter = ids.empty();
    in_time([&] { ids = is_by_filter ? ids_selected(service, options.selection) : own_ids(service, ids); });
    std::optional<Follower> follower;
    in_time([&] { follower.emplace(service, ids); });
    while (!follower.value().unfinished().empty() && steady_now() < deadline) {
      const auto left = std::chrono::ceil<std::chrono::seconds>(deadline - steady_now());
      in_time([&] {
        follower->wait_for_news(service, std::clamp<std::int64_t>(left.count(), 1, long_poll_seconds));
      });
    }
    in_time([&] {
      status_of(service, is_by_filter && !global.json ? worth_a_row(service, ids) : ids, global.json).print();
    });
    if (follower->unfinished().empty()) return follower->have_all_finished() ? 0 : 1;
  } catch (const GivenUp&) {
    say("the service has not answered in time");
  }
  say(fmt::format("stopped waiting after {}; the jobs go on", human_duration(timeout.value_or(0s))));
  return timed_out;
}

int show_logs(const GlobalOptions& global, const Strings& ids, const LogOptions& options) {
  if (global.json) fail("logs prints a job's output as it is, and has no JSON form; leave out --json");
  RemoteService service(global);
  int code = 0;
  for (const auto& id : own_ids(service, ids)) {
    if (!copy_logs(service, id, options)) code = 1;
  }
  return code;
}

}  // namespace besd
