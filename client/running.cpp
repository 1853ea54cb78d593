// These commands submit jobs, and follow them to their end.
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
    const std::string text = options.file == "-" ? read_all(STDIN_FILENO) : read_file(options.file);
    const XmlDocument document(text);
    return document.root().serialise();
  } catch (const XmlError& error) {
    fail("{}:{}: {}", options.file, error.line, error.what());
  }
}

// A repeat with the user's own key can give an activity that has already started with its files.
bool awaits_files(RemoteService& service, const SubmitOptions& options, const std::string& id) {
  if (options.key.empty()) return true;
  const Activity activity = service.statuses({id}).at(0).value_or(Activity{});
  return activity.state == State::pending;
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
  if (key.empty()) {
    submit();
  } else {
    with_retries(submit);
  }
  for (const auto& ignored : submitted.ignored) say("ignored " + ignored);
  for (const auto& file : options.job.inputs) {
    if (awaits_files(service, options, submitted.id)) upload_file(service, submitted.id, file);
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
      const Activity& activity = *items[i];
      // besd's news is looked up by the plain number, however the user spelt it.
      const std::string id = activity.id > 0 ? std::to_string(activity.id) : ids[i];
      latest[id] = activity;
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
    copy_new(output_);
    copy_new(errors_);
  }

 private:
  struct Stream {
    const char* name;
    int descriptor;
    Count copied = 0;
  };

  void copy_new(Stream& stream) {
    while (true) {
      const FilePart part = service_.read_file(id_, stream.name, "", stream.copied);
      write_all(stream.descriptor, part.data);
      stream.copied += part.data.size();
      if (part.data.empty() || stream.copied >= part.size) return;
    }
  }

  RemoteService& service_;
  std::string id_;
  Stream output_{"stdout", STDOUT_FILENO};
  Stream errors_{"stderr", STDERR_FILENO};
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

// The first Ctrl-C is noted, so that the job can be cancelled. A second one ends this program.
void catch_first_interrupt() {
  struct sigaction once{};
  once.sa_handler = [](int /*signal*/) { interrupted = 1; };
  once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &once, nullptr);
}

// The job's own code, but never 0 for a job that did not finish.
int exit_code_for(const Activity& ended) {
  if (ended.state == State::finished) return 0;
  const int code = ended.exit_code.value_or(0);
  return code != 0 ? code : 1;
}

}  // namespace

void with_retries(const std::function<void()>& call) {
  const SteadyTime give_up = steady_now() + 2min;
  bool has_said = false;
  while (true) {
    try {
      call();
      return;
    } catch (const Unreachable& error) {
      if (steady_now() > give_up || interrupted != 0) throw;
      if (!has_said) say(fmt::format("{}; trying again", error.what()));
      has_said = true;
      std::this_thread::sleep_for(500ms);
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
  if (global.json) {
    const auto number = parse_number<ActivityId>(id);
    const Json value = number ? Json(*number) : Json(id);
    std::cout << json_text({{"id", value}}) << '\n';
  } else {
    std::cout << id << '\n';
  }
  return 0;
}

int run_job(const GlobalOptions& global, const SubmitOptions& options) {
  RemoteService service(global);
  const bool besd = service.is_besd();
  if (!besd && !options.job.outputs.empty()) fail("this service cannot send files back");
  if (!besd) say("this service cannot send a job's output back");
  // With a key, the submission can be tried again safely.
  std::string key = options.key;
  if (key.empty() && besd) key = random_token();
  const std::string id = submit_with_files(service, options, key);
  catch_first_interrupt();

  const bool copy_output = besd && !global.json;
  const Activity ended = follow_output(service, id, copy_output);
  int code = exit_code_for(ended);
  if (ended.state != State::finished && ended.reason.code != reason::exit_code) {
    std::string message = fmt::format("activity {} ended as {}", id, name_of(ended.state));
    if (!ended.reason.text.empty()) message += ": " + ended.reason.text;
    say(message);
  }
  for (const auto& file : options.job.outputs) {
    try {
      download_file(service, id, name_in_job(file), file);
    } catch (const std::runtime_error& error) {
      say(error.what());
      if (code == 0) code = 1;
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
  for (const auto& [id, activity] : follower.latest) {
    if (activity.state != State::finished) return 1;
  }
  return 0;
}

int show_logs(const GlobalOptions& global, const Strings& ids, bool follow) {
  if (global.json) fail("logs prints a job's output as it is, and has no JSON form");
  RemoteService service(global);
  for (const auto& id : ids) {
    if (follow) {
      follow_output(service, id, /*copy_output=*/true);
    } else {
      OutputCopier(service, id).catch_up();
    }
  }
  return 0;
}

}  // namespace besd
