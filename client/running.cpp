// These commands submit jobs, and follow them to their end.
#include <iostream>
#include <thread>

#include <unistd.h>

#include "client/commands.h"
#include "client/inputs.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/formats/xml/document.h"

namespace besd {

namespace {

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

void cancel(RemoteService& service, const std::string& id) {
  say("cancelling activity " + id);
  for_each_answer({id}, service.terminate({id}), [](const std::string& /*id*/, bool /*gone*/) {});
}

// A job that lacks an input can never run, so it is cancelled. With the user's own key it is kept after a
// failure, since the same command can then go on where this one stopped.
void upload_inputs(RemoteService& service, const Inputs& inputs, const Submitted& submitted,
                   bool has_own_key) {
  try {
    for (const auto& name : submitted.awaited_files) inputs.upload(service, submitted.id, name);
    if (!submitted.awaited_files.empty()) throw_if_interrupted();
  } catch (const Interrupted&) {
    cancel(service, submitted.id);
    throw;
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error& error) {
    say(error.what());
    if (has_own_key)
      fail("activity {} still awaits its files; give the command again, or cancel it", submitted.id);
    cancel(service, submitted.id);
    fail("the job did not run");
  }
}

// `key` is the user's own, or one that only makes it safe to ask twice.
Submitted submit_with_files(RemoteService& service, const SubmitOptions& options, const std::string& key) {
  const std::string job = job_text(options);
  const Inputs inputs(options.job.inputs);
  const Strings awaited = inputs.names();
  if ((!key.empty() || !awaited.empty()) && !service.is_besd())
    fail("this service has neither submit keys nor uploads");
  const bool has_own_key = !options.key.empty();
  const SubmitKey submit_key{key, has_own_key ? inputs.digest() : ""};

  if (!awaited.empty()) catch_next_interrupt();
  Submitted submitted;
  const auto submit = [&] { submitted = service.submit(job, submit_key, awaited); };
  if (key.empty()) {
    submit();
  } else {
    with_retries(submit);
  }
  for (const auto& ignored : submitted.ignored) say("ignored " + ignored);
  if (submitted.is_repeat && has_own_key)
    say(fmt::format("the key {} gave the earlier activity {}, and nothing new was submitted", in_quotes(key),
                    submitted.id));
  upload_inputs(service, inputs, submitted, has_own_key);
  return submitted;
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
    if (take_interrupt()) cancel(service, id);
    with_retries([&] { follower.wait_for_news(1); });
  }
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
      throw_if_interrupted();
      if (steady_now() > give_up) throw;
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
  const Submitted submitted = submit_with_files(service, options, options.key);
  const std::string& id = submitted.id;
  if (global.json) {
    const auto number = parse_number<ActivityId>(id);
    Json result{{"id", number ? Json(*number) : Json(id)}};
    if (submitted.is_repeat) result["repeated"] = true;
    std::cout << json_text(result) << '\n';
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
  const std::string id = submit_with_files(service, options, key).id;
  catch_next_interrupt();

  const bool copy_output = besd && !global.json;
  Activity ended;
  try {
    ended = follow_output(service, id, copy_output);
  } catch (const Interrupted&) {
    // Ctrl-C came while a request was being tried again. The service may still take a cancel.
    cancel(service, id);
    throw;
  }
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
