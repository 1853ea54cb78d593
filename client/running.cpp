// Submitting jobs, and following them to their end.
#include <csignal>
#include <iostream>
#include <set>
#include <thread>

#include <unistd.h>

#include "client/commands.h"
#include "client/output.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/formats/xml/document.h"

namespace besd {

namespace {

volatile std::sig_atomic_t interrupted = 0;

std::string job_text(const SubmitOptions& options) {
  if (options.file.empty()) return make_job(options.job);
  try {
    return XmlDocument(options.file == "-" ? read_all(STDIN_FILENO) : read_file(options.file))
        .root()
        .serialise();
  } catch (const XmlError& error) {
    fail("{}:{}: {}", options.file, error.line, error.what());
  }
}

std::string submit_with_files(RemoteService& service, const SubmitOptions& options, const std::string& key) {
  const std::string job = job_text(options);
  Strings awaited;
  for (const auto& file : options.job.inputs) {
    if (!std::filesystem::is_regular_file(file) || access(file.c_str(), R_OK) != 0)
      fail("--in {}: it is not a readable file", file);
    if (contains(awaited, name_in_job(file)))
      fail("--in {}: another file is also called {}", file, name_in_job(file));
    awaited.push_back(name_in_job(file));
  }
  if ((!key.empty() || !awaited.empty()) && !service.is_besd())
    fail("this service has neither submit keys nor uploads");
  Submitted submitted;
  const auto submit = [&] { submitted = service.submit(job, key, awaited); };
  // Only a key makes it safe to ask twice.
  key.empty() ? submit() : with_retries(submit);
  for (const auto& ignored : submitted.ignored) say("ignored " + ignored);
  for (const auto& file : options.job.inputs) {
    if (options.key.empty() ||
        service.statuses({submitted.id}).at(0).value_or(Activity{}).state == State::pending)
      upload_file(service, submitted.id, file);
  }
  return submitted.id;
}

// Keeps the states of some activities current, asking only for what has changed.
class Follower {
 public:
  Follower(RemoteService& service, const Strings& ids) : service_(service) {
    const auto items = service.statuses(ids);
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!items[i]) fail("{}", items[i].error());
      latest[items[i]->id > 0 ? std::to_string(items[i]->id) : ids[i]] = *items[i];
    }
  }

  Strings unfinished() const {
    Strings ids;
    for (const auto& [id, activity] : latest) {
      if (!activity.has_ended()) ids.push_back(id);
    }
    return ids;
  }

  void wait_for_news(int seconds) {
    const Strings ids = unfinished();
    if (!service_.is_besd()) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      for_each_answer(ids, service_.statuses(ids),
                      [&](const auto& id, const Activity& activity) { latest[id] = activity; });
      return;
    }
    const std::string terms = id_terms(ids) +
                              element(fmt::format(R"(besd:ChangedAfter wait="{}")", seconds), cursor_) +
                              element("besd:Limit", "10000") + element("besd:Summaries", "");
    const FilterReply reply = service_.attributes(advanced_filter(terms));
    cursor_ = reply.change_cursor.value_or("0");
    for (const Activity& activity : reply.activities) {
      if (const auto known = latest.find(std::to_string(activity.id)); known != latest.end())
        known->second = activity;
    }
  }

  std::map<std::string, Activity> latest;

 private:
  RemoteService& service_;
  std::string cursor_ = "0";
};

// Copies what is new in a job's two streams to ours.
class OutputCopier {
 public:
  OutputCopier(RemoteService& service, std::string id) : service_(service), id_(std::move(id)) {}

  void catch_up() {
    for (auto& [stream, descriptor, offset] : streams_) {
      for (FilePart part{.size = offset + 1}; offset < part.size;) {
        part = service_.read_file(id_, stream, "", offset);
        write_all(descriptor, part.data);
        offset += part.data.size();
        if (part.data.empty()) break;
      }
    }
  }

 private:
  RemoteService& service_;
  std::string id_;
  std::array<std::tuple<const char*, int, Count>, 2> streams_{
      {{"stdout", STDOUT_FILENO, 0}, {"stderr", STDERR_FILENO, 0}}};
};

// Gives the activity as it ended.
Activity follow_output(RemoteService& service, const std::string& id, bool copy_output) {
  std::optional<Follower> started;
  with_retries([&] { started.emplace(service, Strings{id}); });
  Follower& follower = started.value();
  OutputCopier copier(service, id);
  while (true) {
    const Activity activity = follower.latest.begin()->second;
    if (copy_output && activity.state != State::pending) with_retries([&] { copier.catch_up(); });
    if (activity.has_ended()) return activity;
    if (interrupted != 0) {
      interrupted = 0;
      say("cancelling activity " + id);
      service.terminate({id});
    }
    with_retries([&] { follower.wait_for_news(1); });
  }
}

}  // namespace

void with_retries(const std::function<void()>& call) {
  const Time give_up = current_time() + 120 * one_second;
  for (bool first = true;; first = false) {
    try {
      call();
      return;
    } catch (const Unreachable& error) {
      if (current_time() > give_up || interrupted != 0) throw;
      if (first) say(fmt::format("{}; trying again", error.what()));
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
}

int submit_job(const GlobalOptions& global, const SubmitOptions& options) {
  if (options.print_jsdl) {
    std::cout << job_text(options) << '\n';
    return 0;
  }
  RemoteService service(global);
  const std::string id = submit_with_files(service, options, options.key);
  const auto number = parse_number<ActivityId>(id);
  std::cout << (global.json ? json_text({{"id", number ? Json(*number) : Json(id)}}) : id) << '\n';
  return 0;
}

int run_job(const GlobalOptions& global, const SubmitOptions& options) {
  RemoteService service(global);
  const bool besd = service.is_besd();
  if (!besd && !options.job.outputs.empty()) fail("this service cannot send files back");
  if (!besd) say("this service cannot send a job's output back");
  const std::string id =
      submit_with_files(service, options, options.key.empty() && besd ? random_token() : options.key);
  struct sigaction once{};
  once.sa_handler = [](int /*signal*/) { interrupted = 1; };
  once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &once, nullptr);

  const Activity ended = follow_output(service, id, besd && !global.json);
  int code = ended.state == State::finished     ? 0
             : ended.exit_code.value_or(0) != 0 ? ended.exit_code.value_or(1)
                                                : 1;
  if (ended.state != State::finished && ended.reason.code != reason::exit_code) {
    say(fmt::format("activity {} ended as {}{}{}", id, name_of(ended.state),
                    ended.reason.text.empty() ? "" : ": ", ended.reason.text));
  }
  for (const auto& file : options.job.outputs) {
    try {
      download_file(service, id, name_in_job(file), file);
    } catch (const std::runtime_error& error) {
      say(error.what());
      code = code != 0 ? code : 1;
    }
  }
  if (global.json) show_status(service, {id}, true);
  return code;
}

int wait_for_jobs(const GlobalOptions& global, const Strings& ids) {
  RemoteService service(global);
  Follower follower(service, ids);
  while (!follower.unfinished().empty()) with_retries([&] { follower.wait_for_news(60); });
  show_status(service, ids, global.json);
  return std::ranges::all_of(follower.latest,
                             [](const auto& entry) { return entry.second.state == State::finished; })
             ? 0
             : 1;
}

int show_logs(const GlobalOptions& global, const Strings& ids, bool follow) {
  if (global.json) fail("logs prints a job's output as it is, and has no JSON form");
  RemoteService service(global);
  for (const auto& id : ids)
    follow ? static_cast<void>(follow_output(service, id, true)) : OutputCopier(service, id).catch_up();
  return 0;
}

}  // namespace besd
