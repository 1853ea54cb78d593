// These commands say where a job would fit, or why a job waits.
#include <iostream>

#include "client/commands.h"
#include "client/elements.h"
#include "client/output.h"
#include "client/slurm_ids.h"
#include "common/failure.h"
#include "service/formats/json/json_view.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

std::string fits_term(const JobOptions& job, const std::string& rank) {
  std::string attributes = fmt::format(R"(rank="{}")", xml_escaped(rank));
  if (!job.time.empty()) attributes += fmt::format(R"( seconds="{}")", parse_time_limit(job.time));
  return fmt::format("<besd:Fits {}>{}</besd:Fits>", attributes, make_resources(job));
}

std::string verdict_text(const Verdict& verdict) {
  const std::string reasons = explain(verdict);
  if (reasons.empty()) return name_of(verdict.when);
  return fmt::format("{} ({})", name_of(verdict.when), reasons);
}

// Nothing if the job is someone else's, or waits for something other than nodes.
std::optional<Verdict> verdict_on(RemoteService& service, const std::string& id) {
  try {
    return service.attributes(basic_filter(false, false) + advanced_filter(element("besd:Why", id))).verdict;
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::string estimate_text(Time start) {
  const Duration away = start - current_time();
  if (away <= 0ms) return format_time(start);
  return fmt::format("{} (in {})", format_time(start), human_duration(away));
}

}  // namespace

int show_fit(const GlobalOptions& global, const JobOptions& job, const std::string& rank) {
  RemoteService service(global);
  const std::string terms = fits_term(job, rank) + element("hpcp-af:NodeStatus", "");
  FilterReply reply = service.attributes(basic_filter(false, true) + advanced_filter(terms));
  if (!reply.verdict) fail("this service cannot say where a job fits");
  const Verdict verdict = *reply.verdict;
  say_if_old(reply.scheduler);
  if (global.json) {
    print_nodes_json(reply);
  } else {
    constexpr size_t most_shown = 20;
    std::cout << verdict_text(verdict) << '\n';
    const size_t shown = std::min(most_shown, reply.nodes.size());
    const size_t others = reply.nodes.size() - shown;
    reply.nodes.resize(shown);
    if (shown > 0) print_nodes(reply.nodes);
    if (others > 0) std::cout << "and " << others << " more; --json lists all\n";
  }
  return verdict.when == When::never ? 1 : 0;
}

int explain_jobs(const GlobalOptions& global, const Strings& named) {
  RemoteService service(global);
  const Strings ids = own_ids(service, named);
  Json results = Json::array();
  const auto explain_one = [&](const std::string& id, const Activity& activity) {
    Json result = parse_json(activity_json(activity));
    std::string text = id;
    if (activity.parent)
      text += fmt::format(", element {} of {},", activity.array_index.value_or(0), *activity.parent);
    text += fmt::format(" is {}", name_of(activity.state));
    if (!activity.reason.text.empty()) text += ": " + printable(activity.reason.text);
    const auto verdict = activity.reason.code == reason::waiting ? verdict_on(service, id) : std::nullopt;
    if (verdict) {
      result["verdict"] = verdict_json(*verdict);
      text += "\n  it fits: " + verdict_text(*verdict);
    }
    for (const auto& remark : remarks_on(service, activity)) text += "\n  " + printable(remark);
    if (activity.estimated_start) text += "\n  estimated start: " + estimate_text(*activity.estimated_start);
    results.push_back(std::move(result));
    if (!global.json) std::cout << text << '\n';
  };
  const bool all_found = for_each_answer(ids, with_summaries(service, ids), explain_one);
  say_if_old(service.scheduler());
  if (global.json) print_answers(results, all_found);
  return all_found ? 0 : 1;
}

}  // namespace besd
