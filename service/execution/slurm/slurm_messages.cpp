// What Slurm's messages mean. Only the errors that are known to last are refusals; any other error is
// unclear.
#include <algorithm>

#include "service/execution/slurm/slurm_output.h"
#include "service/execution/slurm/slurm_text.h"

namespace besd {

namespace {

// All of these functions take lower case.
std::optional<CommandError> trouble_on_the_way(std::string_view text) {
  if (mentions_any(text, {"(connect failure)", "standby mode", "rate limit exceeded", "can't find an address",
                          "system submissions disabled", "i/o error writing script"}))
    return CommandError{ErrorClass::later, Obstacle::no_contact};
  // In each of these cases, the request may have arrived and only the answer be lost.
  if (mentions_any(text, {"unable to contact slurm",
                          "socket timed out",
                          "connection timed out",
                          "connection refused",
                          "connection reset",
                          "communication connection failure",
                          "message send failure",
                          "message receive failure",
                          "communication shutdown failure",
                          "missing socket",
                          "zero bytes were",
                          "munge",
                          "authentication error",
                          "authentication credential",
                          "authentication agent",
                          "incompatible versions",
                          "zero length message",
                          "send entire message",
                          "transport endpoint",
                          "broken pipe",
                          "unexpected message",
                          "insane message"}))
    return CommandError{ErrorClass::unclear, Obstacle::no_contact};
  return std::nullopt;
}

bool is_lasting(std::string_view verdict) {
  // "Unspecified error" is what a site's filter gives on refusing a job in the filter's own words.
  return mentions_any(verdict, {"unspecified error",
                                "invalid",
                                "denied",
                                "not permitted",
                                "not available",
                                "not supported",
                                "can not be satisfied",
                                "exceeds",
                                "too long",
                                "too large",
                                "more processors",
                                "no partition",
                                "required",
                                "only batch jobs",
                                "missing",
                                "duplicate",
                                "not allowed",
                                "specification",
                                "not authorized",
                                "dependency problem",
                                "not in this partition",
                                "more tasks than",
                                "unsupported",
                                "cannot request"});
}

// `before` is all that came before the verdict. Most of that text is the site's own words, which prove
// nothing.
CommandError classify_verdict(std::string_view before, std::string_view verdict) {
  if (const auto trouble = trouble_on_the_way(verdict)) return *trouble;
  if (mentions_any(verdict, {"temporarily", "try again"})) return {ErrorClass::later, Obstacle::queue_full};
  if (contains(verdict, "accounting/qos policy")) {
    // The verdict is the same for every limit. The line before names the limit, such as
    // QOSMaxSubmitJobPerUserLimit.
    if (mentions_any(before, {"maxsubmitjob", "grpsubmitjob"}))
      return {ErrorClass::later, Obstacle::submit_limit};
    const bool has_line_before = contains(trim(before), "\n");
    return {has_line_before ? ErrorClass::refused : ErrorClass::unclear};
  }
  return {is_lasting(verdict) ? ErrorClass::refused : ErrorClass::unclear};
}

// sbatch judges the options before it asks the controller. It also stops that early if its installation is
// broken, which is not the job's fault.
bool is_refused_by_sbatch_itself(std::string_view text) {
  const bool has_complaint = mentions_any(text, {"sbatch: error:", "sbatch: fatal:", "\"sbatch --help\"",
                                                 " is not valid.", "cli_filter plugin terminated"});
  const bool is_broken =
      mentions_any(text, {"slurm.conf", "configuration source", "configuration file", "s_p_parse_file",
                          "plugin_load_from_file", "cannot create", "failed to initialize",
                          "plug-in initialization failed", "failed to load plugin", "unable to open file"});
  return has_complaint && !is_broken;
}

// Another job may write the same log, and a step's loss is not the job's. So each line must be about this
// job.
bool tells_of_memory_kill(std::string_view line, const std::string& id) {
  if (!contains(line, "error:")) return false;
  if (line.ends_with("exceeded job memory limit")) return true;
  // An element that version 1.1 submitted has noted no number, but has a file of its own.
  const bool is_about_job =
      contains(id, "_") || contains(line, "stepid=" + id + ".batch") || contains(line, "job " + id + " ");
  return is_about_job && mentions_any(line, {"exceeded memory limit", "oom-kill", "oom_kill"});
}

}  // namespace

const Strings& signs_of_a_full_queue() {
  static const Strings signs{"sleeping and retrying", "temporarily disabled, retrying"};
  return signs;
}

CommandError classify_slurm_error(std::string_view errors) {
  const std::string text = lower(errors);
  const std::string_view all = text;
  constexpr std::string_view opening = "batch job submission failed:";
  if (const size_t at = all.rfind(opening); at != std::string_view::npos)
    return classify_verdict(all.substr(0, at), split(all.substr(at + opening.size()), "\n").front());

  const auto is_shown = [&](const std::string& sign) { return contains(all, sign); };
  if (std::ranges::any_of(signs_of_a_full_queue(), is_shown))
    return {ErrorClass::later, Obstacle::queue_full};
  const std::string_view last_line = split(trim(all), "\n").back();
  if (const auto trouble = trouble_on_the_way(last_line)) return *trouble;
  // The rest are other commands' refusals.
  const bool is_refusal =
      is_refused_by_sbatch_itself(all) ||
      mentions_any(all, {"access/permission denied", "unspecified error for job",
                         "accounting storage is disabled", "slurm_load_jobs error: invalid job id"});
  return {is_refusal ? ErrorClass::refused : ErrorClass::unclear};
}

std::optional<Ending> cause_in_slurm_messages(std::string_view messages, const std::string& id) {
  const std::string text = lower(messages);
  if (std::ranges::any_of(lines(text), [&](std::string_view line) { return tells_of_memory_kill(line, id); }))
    return Ending::failed(reason::out_of_memory,
                          "Slurm killed the job for using more memory than it asked for");
  if (contains(text, "error running slurm prolog"))
    return Ending::failed(reason::start_failed,
                          "the prolog of the job's node failed, so Slurm did not start it");

  // "*** JOB 17 ON n1 CANCELLED AT 2026-12-25T11:00:00 DUE TO PREEMPTION ***". A spare copy can write such a
  // line too.
  const size_t at = text.find(contains(id, "_") ? "*** job " : "*** job " + id + " on ");
  if (at == std::string::npos) return std::nullopt;
  const std::string_view line = split(std::string_view(text).substr(at), "\n").front();
  if (contains(line, "due to time limit"))
    return Ending::failed(reason::time_limit, "Slurm ended the job at its time limit");
  if (contains(line, "due to preemption"))
    return Ending::failed(reason::preempted, "Slurm preempted the job");
  if (contains(line, "due to job requeue"))
    return Ending::failed(reason::preempted, "Slurm put the job back in its queue");
  if (contains(line, "due to node failure"))
    return Ending::failed(reason::node_failure, "one of the job's nodes failed");
  if (contains(line, "cancelled")) return Ending::by_request();
  return std::nullopt;
}

}  // namespace besd
