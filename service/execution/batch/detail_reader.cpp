#include "service/execution/batch/detail_reader.h"

#include <ranges>

namespace besd {

namespace {

constexpr size_t most_questions_at_once = 8;

}  // namespace

// The service has read the options of its own jobs.
bool DetailReader::needs_details(const ListedJob& row) const {
  if (row.lacks_gpus) return true;
  if (!row.lacks_memory_option || !row.tag.empty() || !row.event.started_at) return false;
  const Duration ran = (row.has_ended() ? row.event.at : parts_.clock.wall()) - *row.event.started_at;
  const bool may_get_advice = ran + 2 * parts_.settings.poll_interval >= parts_.settings.settle;
  return may_get_advice || row.event.ending.failure.code == reason::out_of_memory;
}

size_t DetailReader::ask_about(const std::vector<ListedJob>& rows, const std::function<void()>& answered) {
  std::map<std::string, std::map<std::string, std::string>> questions;
  // The newest first, so that after a restart no new job waits behind all the old ones.
  for (const ListedJob& row : std::views::reverse(rows)) {
    if (!needs_details(row) || known_.contains(row.key)) continue;
    const std::string& id = row.array_id.empty() ? row.id : row.array_id;
    const bool has_room =
        questions.contains(id) || asking_.size() + questions.size() < most_questions_at_once;
    if (has_room && !asking_.contains(id)) questions[id][row.id] = row.key;
  }
  for (auto& [id, keys] : questions) ask_for(id, std::move(keys), answered);
  return questions.size();
}

void DetailReader::ask_for(const std::string& id, std::map<std::string, std::string> keys,
                           const std::function<void()>& answered) {
  using Details = std::map<std::string, JobDetails>;
  asking_.insert(id);
  const auto take = [this, id, keys = std::move(keys), answered](Details details) {
    for (const auto& [row_id, key] : keys) known_[key] = std::move(details[row_id]);
    asking_.erase(id);
    answered();
  };
  const auto failed = [this, id, take, answered](const QueryFailure& failure) {
    if (failure.is_refused) return take({});
    asking_.erase(id);
    answered();
  };
  ask<Details>(parts_.dispatcher, parts_.driver, Purpose::lookup, "", parts_.driver.details(id), take,
               failed);
}

void DetailReader::complete(std::vector<ListedJob>& rows) {
  decltype(known_) still_listed;
  for (ListedJob& row : rows) {
    const auto found = known_.find(row.key);
    if (found == known_.end()) continue;
    const JobDetails& details = still_listed.insert(known_.extract(found)).position->second;
    Event& event = row.event;
    if (event.view && row.lacks_memory_option) event.view->form.memory_option = details.memory_option;
    if (!row.lacks_gpus) continue;
    // A job's name could forge its details, but cannot hide the GPUs that the job asked for.
    const std::int64_t asked = event.view ? event.view->form.gpus.value_or(0) : 0;
    if (!event.usage.gpus && details.gpus) event.usage.gpus = std::max(*details.gpus, asked);
    event.usage.gpu_model = details.gpu_model;
  }
  known_ = std::move(still_listed);
}

}  // namespace besd
