// The part of BatchTracker that gives the scheduler an array's elements as its own arrays. Only the submit is
// shared. From then on each element is followed like any other job, and claims its own folder.
#include <unordered_map>

#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

// The piece's script lists its elements' ids.
constexpr size_t largest_piece = 5000;

// Whether it may count towards its array's limit on elements at once.
bool may_be_with_scheduler(const TrackedJob* element) {
  return element->state() != Tracking::unsubmitted && element->state() != Tracking::ended &&
         !element->is_held;
}

}  // namespace

// In the order of their indexes. They were stored together, so their ids follow the array's.
std::vector<TrackedJob*> BatchTracker::elements_of(ActivityId array) {
  std::vector<TrackedJob*> elements;
  for (auto next = jobs_.upper_bound(array);
       next != jobs_.end() && next->second.job->activity.parent == array; ++next)
    elements.push_back(&next->second);
  return elements;
}

// The scheduler limits the elements of one piece only, so it gets one piece at a time. Elements that go
// singly are counted here.
bool BatchTracker::must_wait_for_siblings(const TrackedJob& tracked) {
  const Job& job = *tracked.job;
  if (!job.activity.parent || job.spec.most_at_once == 0) return false;
  if (closed_arrays_.contains(*job.activity.parent)) return true;
  const std::vector<TrackedJob*> elements = elements_of(*job.activity.parent);
  const Count with_scheduler = std::ranges::count_if(elements, may_be_with_scheduler);
  const bool goes_singly = job.spec.is_swept || parts_.status.config()->largest_array == 0;
  if (with_scheduler < (goes_singly ? job.spec.most_at_once : 1)) return false;
  for (const TrackedJob* element : elements) submits_.remove(element->id());
  closed_arrays_.insert(*job.activity.parent);
  return true;
}

void BatchTracker::reopen_arrays() {
  for (const ActivityId array : std::exchange(closed_arrays_, {})) {
    const std::vector<TrackedJob*> elements = elements_of(array);
    const auto waits = [](const TrackedJob* element) {
      return element->state() == Tracking::unsubmitted && !element->is_held;
    };
    const auto first = std::ranges::find_if(elements, waits);
    if (first == elements.end() || must_wait_for_siblings(**first)) continue;
    for (const TrackedJob* element : elements) {
      submits_.remove(element->id());
      if (waits(element)) await_turn(*element, element->submits.not_before);
    }
  }
  std::erase_if(piece_sizes_, [this](const auto& entry) { return elements_of(entry.first).empty(); });
}

// Empty if the job must go by itself.
ArrayPiece BatchTracker::piece_from(const TrackedJob& first) {
  const Activity& activity = first.job->activity;
  const SchedulerConfig& config = *parts_.status.config();
  if (!activity.parent || first.job->spec.is_swept || config.largest_array == 0) return {};
  size_t most = std::min<size_t>(config.largest_array, largest_piece);
  if (const auto smaller = piece_sizes_.find(*activity.parent); smaller != piece_sizes_.end())
    most = std::min(most, smaller->second);

  const auto bound = static_cast<std::int64_t>(config.array_indexes_below);
  const std::int64_t first_index = activity.array_index.value();
  ArrayPiece piece{.offset = first_index < bound ? 0 : first_index};
  for (auto next = jobs_.find(activity.id); next != jobs_.end() && piece.elements.size() < most; ++next) {
    const TrackedJob& element = next->second;
    const Activity& sibling = element.job->activity;
    if (sibling.parent != activity.parent || sibling.array_index.value() - piece.offset >= bound) break;
    if (element.state() == Tracking::unsubmitted && !element.is_held)
      piece.elements[*sibling.array_index] = sibling.id;
  }
  return piece;
}

// A piece is taken whole or not at all, so one that is larger than a limit would wait for ever.
void BatchTracker::resize_pieces(ActivityId array, size_t tried, const CommandResult& result) {
  if (result.status == 0) {
    if (piece_sizes_.contains(array)) piece_sizes_[array] = 2 * tried;
    return;
  }
  const Obstacle obstacle = error_of(result, parts_.driver).obstacle;
  if (obstacle == Obstacle::submit_limit || obstacle == Obstacle::queue_full)
    piece_sizes_[array] = std::max<size_t>(1, tried / 4);
}

// Gives each row of a piece the comment and the directory that its element would have had by itself.
void BatchTracker::name_elements(std::vector<ListedJob>& rows) const {
  std::unordered_map<std::string_view, const Job*> by_id;
  for (const auto& [id, tracked] : jobs_) {
    if (tracked.job->activity.parent && tracked.job->ours()) by_id[tracked.local_id] = tracked.job.get();
  }
  for (ListedJob& row : rows) {
    if (row.array_id.empty()) continue;
    const auto parts = split(row.comment, "+");
    const auto offset = parts.size() == 2 ? parse_number<std::uint32_t>(parts[1]) : std::nullopt;
    const auto known = by_id.find(row.id);
    if (offset && row.directory.ends_with(parts[0])) {
      row.directory += "/" + std::to_string(*offset + row.array_index);
      row.comment = element_token(parts[0], *offset + row.array_index);
    } else if (known != by_id.end() && row.directory == known->second->array().folder()) {
      // Its owner, or a site's filter, has changed the comment.
      row.directory = known->second->folder();
    }
  }
}

}  // namespace besd
