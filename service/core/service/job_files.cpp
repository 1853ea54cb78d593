// Reading a job's files and logs. bes-runner opens the files, as the job's account.
#include "service/core/service/job_files.h"

#include "service/model/activity/log_names.h"

namespace besd {

namespace {

PermittedJob with_terms(const ServiceParts& parts, const Caller& caller, Action action, ActivityId id) {
  authorize(caller, action);
  const auto store = parts.store.read();
  Activity activity = parts.permitted(caller, action, *store, id);
  auto terms = parts.file_terms.of(*store, activity);
  if (activity.files_are_gone())
    refuse(Refusal::invalid, Refusal::conflict, "{}", why_files_are_gone(activity));
  return {std::move(activity), std::move(terms)};
}

PermittedJob job_with_logs(const ServiceParts& parts, const Caller& caller, ActivityId id) {
  PermittedJob job = with_terms(parts, caller, Action::read_contents, id);
  const Activity& activity = job.activity;
  if (!job.terms->job.ours() && activity.started && activity.listed.output.empty() && !activity.is_array())
    refuse(Refusal::invalid, Refusal::conflict,
           "the scheduler has named no log for job {}; an interactive job has none", id);
  return job;
}

void validate_range(const FileRange& range) {
  if (range.stream.empty() == range.name.empty()) refuse_value("Stream", "give either a Stream or a Name");
  if (!contains(Strings{"", "stdout", "stderr", "files", "entries", "dated-entries"}, range.stream))
    refuse_value("Stream", "it must be stdout, stderr, files, entries or dated-entries");
  if (range.name.find('\0') != std::string::npos) refuse_value("Name", "it holds a zero byte");
  if (range.stream.empty() && !stays_inside_folder(range.name))
    refuse_value("Name",
                 in_quotes(range.name) +
                     " leads out of the job's folder; give a path inside that folder, with no .. in it");
}

// Output that is missing any later was removed, and is not merely late.
bool has_just_run(const Activity& activity) {
  const bool has_just_ended = activity.ended && current_time() - *activity.ended < 10min;
  return has_just_ended || activity.phase == Phase::staging_out;
}

bool has_own_log(const ServiceParts& parts, const Activity& activity, const FileTerms& terms,
                 LogStream stream) {
  const std::string log = shared_log_name(terms.job, stream);
  return log.empty() || activity.is_array() || !parts.store.read()->has_other_writer_of_log(activity, log);
}

void require_own_log(const ServiceParts& parts, const Activity& activity, const FileTerms& terms,
                     const std::string& stream) {
  if (has_own_log(parts, activity, terms, stream == "stdout" ? LogStream::output : LogStream::error)) return;
  refuse(Refusal::invalid, Refusal::conflict,
         "job {}: another job has written to the file that its {} went to; to give each job its own, "
         "put %j in the file's name",
         activity.id, stream);
}

// Tells the runner what is needed to judge whether a log is whole, and still the job's.
void describe_run(const Activity& activity, Json& request) {
  request["has_just_run"] = has_just_run(activity);
  request["has_exited"] = activity.exit_code && activity.reason.code != reason::start_failed;
  if (activity.started && activity.ended && activity.reason.code != reason::start_failed)
    request["ended"] = to_milliseconds(*activity.ended);
}

void refuse_if_late(const Json& answer, ActivityId id, const std::string& stream) {
  if (!answer.value("is_late", false)) return;
  refuse(Refusal::unavailable, "job {} wrote more to its {} than this machine can see yet; try again later",
         id, stream);
}

FilePiece read_piece(const ServiceParts& parts, const Caller& caller, ActivityId id, const FileRange& range) {
  const bool is_log = range.stream == "stdout" || range.stream == "stderr";
  const auto [activity, terms] =
      is_log ? job_with_logs(parts, caller, id) : permitted_job(parts, caller, Action::read_contents, id);
  validate_range(range);
  if (is_log) require_own_log(parts, activity, *terms, range.stream);
  Json request = job_request("read", terms->job);
  if (!range.name.empty()) request["name"] = range.name;
  if (!range.stream.empty()) request["stream"] = range.stream;
  describe_run(activity, request);
  request["offset"] = std::min<Count>(range.offset, unbounded);
  request["length"] = std::min(range.length, largest_file_piece);
  Json answer = ask_runner(parts, caller, activity, request).body;
  refuse_if_late(answer, id, range.stream);
  return {std::move(answer.at("data").get_ref<std::string&>()), answer.at("size").get<Count>(),
          clean_text(answer.value("version", ""))};
}

std::shared_ptr<const Descriptor> open_named(const ServiceParts& parts, const Caller& caller, ActivityId id,
                                             const std::string& name) {
  const auto [activity, terms] = permitted_job(parts, caller, Action::read_contents, id);
  validate_range({.name = name});
  Json request = job_request("open", terms->job);
  request["name"] = name;
  Message answer = ask_runner(parts, caller, activity, request);
  const std::string& directory = terms->job.spec.working_directory;
  if (answer.descriptors.empty() && directory.starts_with('/'))
    refuse(Refusal::invalid,
           "job {} works in {}, and only files in a folder that the service made can be fetched; copy them "
           "from there, or submit with --fresh",
           id, in_quotes(directory));
  if (answer.descriptors.empty()) return nullptr;
  return std::make_shared<const Descriptor>(std::move(answer.descriptors.front()));
}

void require_single_job(const Activity& activity, std::string_view what) {
  if (!activity.is_array()) return;
  const std::string why =
      fmt::format("job {} is an array; each of its elements has its own {}", activity.id, what);
  throw Refusal::about(activity, Refusal::wrong_state, why);
}

std::shared_ptr<const Descriptor> open_output(const ServiceParts& parts, const Caller& caller, ActivityId id,
                                              const std::string& stream) {
  const auto [activity, terms] = job_with_logs(parts, caller, id);
  require_single_job(activity, stream);
  Json request = job_request("open-stream", terms->job);
  request["stream"] = stream;
  describe_run(activity, request);
  require_own_log(parts, activity, *terms, stream);
  Message answer = ask_runner(parts, caller, activity, request);
  refuse_if_late(answer.body, id, stream);
  if (answer.descriptors.empty()) return nullptr;
  return std::make_shared<const Descriptor>(std::move(answer.descriptors.front()));
}

std::vector<WholeFile> read_whole(const ServiceParts& parts, const Caller& caller, ActivityId id,
                                  const Strings& names) {
  constexpr size_t most_names = 1000;
  const auto [activity, terms] = permitted_job(parts, caller, Action::read_contents, id);
  if (names.size() > most_names)
    refuse_value("Name", fmt::format("one request may name at most {} files", most_names));
  for (const auto& name : names) validate_range({.name = name});
  Json request = job_request("read-whole", terms->job);
  request["names"] = names;
  request["length"] = largest_file_piece;
  Json answer = ask_runner(parts, caller, activity, request).body;
  std::vector<WholeFile> files;
  for (Json& file : answer.at("files")) {
    if (file.contains("data")) {
      files.emplace_back(std::move(file["data"].get_ref<std::string&>()));
    } else {
      files.emplace_back(tl::unexpected(clean_text(file.value("error", ""))));
    }
  }
  return files;
}

// One request that follows a job's output. The request's looks come one after another, and the change feed
// asks has_news() only between looks.
class OutputFollower {
 public:
  OutputFollower(const ServiceParts& parts, Caller caller, ActivityId id, const OutputWanted& wanted)
      : parts_(parts),
        caller_(std::move(caller)),
        id_(id),
        offsets_(wanted.offsets),
        place_(parts.place_to_wait(caller_, wanted.wait_seconds)) {}

  Look<NewOutput> look() {
    const std::int64_t last_change = parts_.store.read()->last_change();
    const PermittedJob job = job_with_logs(parts_, caller_, id_);
    require_single_job(job.activity, "output");
    logs_.reset();
    if (job.activity.has_ended()) {
      parts_.logs.forget(job.activity);
      return {{.has_ended = true}, true, last_change};
    }
    const bool has_begun = job.activity.phase == Phase::executing || job.activity.phase == Phase::staging_out;
    if (!has_begun) return {{}, false, last_change};
    NewOutput output{read_logs(job)};
    const bool has_text = !output.texts[0].empty() || !output.texts[1].empty();
    return {std::move(output), has_text, last_change};
  }

  bool has_news() const { return logs_ && logs_->changes() != changes_seen_; }

 private:
  std::array<std::string, 2> read_logs(const PermittedJob& job) {
    logs_ = parts_.logs.follow(job.activity);
    changes_seen_ = logs_->changes();
    auto texts = logs_->read(offsets_, [&] {
      return ask_runner(parts_, caller_, job.activity, job_request("open-logs", job.terms->job)).descriptors;
    });
    // Another job's text must not pass for this job's text. The read after the job's end names the cause.
    if (!texts[0].empty() && !has_own_log(parts_, job.activity, *job.terms, LogStream::output))
      texts[0].clear();
    if (!texts[1].empty() && !has_own_log(parts_, job.activity, *job.terms, LogStream::error))
      texts[1].clear();
    return texts;
  }

  const ServiceParts& parts_;
  const Caller caller_;
  const ActivityId id_;
  const std::array<Count, 2> offsets_;
  const Ledger::Entry place_;
  std::shared_ptr<FollowedLogs> logs_;
  Count changes_seen_ = 0;
};

}  // namespace

PermittedJob permitted_job(const ServiceParts& parts, const Caller& caller, Action action, ActivityId id) {
  PermittedJob job = with_terms(parts, caller, action, id);
  if (!job.terms->job.ours())
    refuse(Refusal::invalid, Refusal::conflict,
           "job {} was submitted straight to the scheduler, so the service knows only its logs; use its "
           "other files where the job wrote them",
           id);
  return job;
}

Message ask_runner(const ServiceParts& parts, const Caller& caller, const Activity& activity,
                   const Json& request, Duration deadline) {
  try {
    return parts.runner.call_for_files(activity.account, request, {}, deadline, caller.gone);
  } catch (const RunnerRefused& refused) {
    refuse(Refusal::invalid, "job {}: {}", activity.id, refused.what());
  } catch (const std::runtime_error& error) {
    refuse(Refusal::unavailable, "the files of job {} cannot be reached just now: {}", activity.id,
           error.what());
  }
}

bool Service::sends_errors_to_output(const Caller& caller, ActivityId id) const {
  const auto store = parts_.store.read();
  return has_one_log(store->job(parts_.permitted(caller, Action::read_contents, *store, id)));
}

void Service::read_file(const Caller& caller, ActivityId id, FileRange range, Reply<FilePiece> reply) const {
  auto read = [&parts = parts_, caller, id, range = std::move(range)] {
    return read_piece(parts, caller, id, range);
  };
  answer_on<FilePiece>(parts_.pools.files, caller, std::move(read), std::move(reply));
}

void Service::read_whole_files(const Caller& caller, ActivityId id, Strings names,
                               Reply<std::vector<WholeFile>> reply) const {
  auto read = [&parts = parts_, caller, id, names = std::move(names)] {
    return read_whole(parts, caller, id, names);
  };
  answer_on<std::vector<WholeFile>>(parts_.pools.files, caller, std::move(read), std::move(reply));
}

void Service::follow_output(const Caller& caller, ActivityId id, const OutputWanted& wanted,
                            Reply<NewOutput> reply) const {
  const auto follower =
      answer_of([&] { return std::make_shared<OutputFollower>(parts_, caller, id, wanted); });
  if (!follower) return reply(tl::unexpected(follower.error()));
  const Count wait_seconds = std::min<Count>(wanted.wait_seconds, parts_.settings.longest_wait_seconds);
  ChangeFeed::Interest interest{.caller = caller.owner.key(),
                                .gone = caller.gone,
                                .deadline = steady_now() + from_seconds(wait_seconds),
                                .is_concerned = [id](const Activity& changed) { return changed.id == id; },
                                .has_other_news = [follower = *follower] { return follower->has_news(); }};
  auto look = [follower = *follower] { return follower->look(); };
  // A read of an open log may hang with its file server, as a download's read may.
  long_poll<NewOutput>(
      {parts_.changes, parts_.pools.downloads, std::move(interest), std::move(look), std::move(reply)});
}

void Service::open_file(const Caller& caller, ActivityId id, std::string name,
                        Reply<std::shared_ptr<const Descriptor>> reply) const {
  auto open = [&parts = parts_, caller, id, name = std::move(name)] {
    return open_named(parts, caller, id, name);
  };
  answer_on<std::shared_ptr<const Descriptor>>(parts_.pools.files, caller, std::move(open), std::move(reply));
}

void Service::open_stream(const Caller& caller, ActivityId id, std::string stream,
                          Reply<std::shared_ptr<const Descriptor>> reply) const {
  auto open = [&parts = parts_, caller, id, stream = std::move(stream)] {
    return open_output(parts, caller, id, stream);
  };
  answer_on<std::shared_ptr<const Descriptor>>(parts_.pools.files, caller, std::move(open), std::move(reply));
}

}  // namespace besd
