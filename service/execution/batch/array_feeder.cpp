#include "service/execution/batch/array_feeder.h"

namespace besd {

namespace {

// The subarray's script lists its elements' ids.
constexpr size_t largest_subarray = 5000;
// It also has their rows of the array's table, and a scheduler limits the size of a script.
constexpr size_t most_row_bytes_in_subarray = 256 << 10;

// Whether the scheduler may run the element now. A hold counts only once a listing has shown the hold.
bool counts_towards_limit(const TrackedJob* element) {
  if (element->state() == Tracking::unsubmitted || element->state() == Tracking::ended) return false;
  return !element->hold.keeps_from_running();
}

bool awaits_turn_for_release(const TrackedJob& element) {
  return element.is_in_limited_array() && element.state() == Tracking::following &&
         element.hold.awaits_release() && element.hold.keeps_from_running();
}

}  // namespace

// The array's elements in the order of their indexes. The elements were stored together, so their ids follow
// the array's id.
std::vector<TrackedJob*> ArrayFeeder::elements_of(ActivityId array) {
  std::vector<TrackedJob*> elements;
  for (auto next = jobs_.upper_bound(array);
       next != jobs_.end() && next->second.job->activity.parent == array; ++next)
    elements.push_back(&next->second);
  return elements;
}

bool ArrayFeeder::goes_singly(const Job& element) const {
  return element.has_own_description() || parts_.status.config()->largest_array == 0;
}

// How many more submits the array's limit allows. The scheduler limits the elements of one subarray only, so
// the scheduler gets one subarray at a time. Elements that go singly are counted here.
Count ArrayFeeder::room_in_array(const Job& element) {
  const Count most = goes_singly(element) ? element.spec.most_at_once : 1;
  const Count counted =
      std::ranges::count_if(elements_of(element.activity.parent.value()), counts_towards_limit);
  return most - std::min(most, counted);
}

bool ArrayFeeder::take_room(const TrackedJob& tracked) {
  if (!tracked.is_in_limited_array()) return true;
  const ActivityId array = tracked.job->activity.parent.value();
  if (closed_arrays_.contains(array)) return false;
  Count& room = room_in_arrays_[array];
  if (room == 0) room = room_in_array(*tracked.job);
  if (room > 0) {
    --room;
    return true;
  }
  for (const TrackedJob* element : elements_of(array)) submits_.remove(element->id());
  closed_arrays_.insert(array);
  return false;
}

std::vector<const TrackedJob*> ArrayFeeder::elements_to_release() {
  room_in_arrays_.clear();
  std::set<ActivityId> arrays;
  for (const auto& [id, tracked] : jobs_) {
    if (awaits_turn_for_release(tracked)) arrays.insert(tracked.job->activity.parent.value());
  }
  std::vector<const TrackedJob*> released;
  for (const ActivityId array : arrays) release_within_limit(elements_of(array), released);
  return released;
}

void ArrayFeeder::release_within_limit(const std::vector<TrackedJob*>& elements,
                                       std::vector<const TrackedJob*>& released) {
  Count counted = 0;
  std::set<std::string> counted_subarrays;
  const auto count = [&](const TrackedJob& element) {
    ++counted;
    counted_subarrays.insert(element.subarray_id);
  };
  for (const TrackedJob* element : elements) {
    if (counts_towards_limit(element)) count(*element);
  }
  for (TrackedJob* element : elements) {
    if (!awaits_turn_for_release(*element)) continue;
    const bool is_only_subarray = counted_subarrays.size() == counted_subarrays.count(element->subarray_id);
    const bool has_room =
        element->subarray_id.empty() ? counted < element->job->spec.most_at_once : is_only_subarray;
    if (!has_room) continue;
    element->hold.give_turn_for_release();
    count(*element);
    released.push_back(element);
  }
}

void ArrayFeeder::reopen() {
  for (const ActivityId array : std::exchange(closed_arrays_, {})) {
    const std::vector<TrackedJob*> elements = elements_of(array);
    const auto waits = [](const TrackedJob* element) {
      return element->state() == Tracking::unsubmitted && !element->hold.is_held();
    };
    const auto first = std::ranges::find_if(elements, waits);
    if (first == elements.end()) continue;
    if (room_in_array(*(*first)->job) == 0) {
      closed_arrays_.insert(array);
      continue;
    }
    for (const TrackedJob* element : elements) {
      submits_.remove(element->id());
      if (waits(element)) submits_.add(*element->job, element->submits.not_before);
    }
  }
  std::erase_if(subarray_sizes_, [this](const auto& entry) { return elements_of(entry.first).empty(); });
}

Subarray ArrayFeeder::subarray_from(const TrackedJob& first) {
  const Activity& activity = first.job->activity;
  const SchedulerConfig& config = *parts_.status.config();
  if (!activity.parent || goes_singly(*first.job)) return {};
  size_t most = std::min<size_t>(config.largest_array, largest_subarray);
  if (const Count row = first.job->spec.longest_row; row > 0)
    most = std::clamp<size_t>(most_row_bytes_in_subarray / row, 1, most);
  if (const auto smaller = subarray_sizes_.find(*activity.parent); smaller != subarray_sizes_.end())
    most = std::min(most, smaller->second);

  const auto bound = static_cast<std::int64_t>(config.array_indexes_below);
  const std::int64_t first_index = activity.array_index.value();
  Subarray subarray{.offset = first_index < bound ? 0 : first_index};
  for (auto next = jobs_.find(activity.id); next != jobs_.end() && subarray.elements.size() < most; ++next) {
    const TrackedJob& element = next->second;
    const Activity& sibling = element.job->activity;
    if (sibling.parent != activity.parent || sibling.array_index.value() - subarray.offset >= bound) break;
    if (element.state() == Tracking::unsubmitted && !element.hold.is_held() && !goes_singly(*element.job))
      subarray.elements[*sibling.array_index] = sibling.id;
  }
  return subarray;
}

void ArrayFeeder::resize_subarrays(ActivityId array, size_t tried, const CommandResult& result) {
  if (result.status == 0) {
    if (subarray_sizes_.contains(array)) subarray_sizes_[array] = 2 * tried;
    return;
  }
  const Obstacle obstacle = error_of(result, parts_.driver).obstacle;
  if (obstacle == Obstacle::submit_limit || obstacle == Obstacle::queue_full)
    subarray_sizes_[array] = std::max<size_t>(1, tried / 4);
}

}  // namespace besd
