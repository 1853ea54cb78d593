#include "service/model/activity/array_indexes.h"

#include <algorithm>
#include <numeric>

#include "common/failure.h"

namespace besd {

namespace {

std::int64_t index_in(std::string_view text, std::string_view whole) {
  const auto number = parse_number<Count>(trim(text));
  if (!number) fail("{} is not a list of indexes such as 1-500%20 or 0,4,8-20:2", in_quotes(whole));
  if (*number > Count{largest_array_index}) fail("no number in it may be above {}", largest_array_index);
  return static_cast<std::int64_t>(*number);
}

// The text before the first such mark, and the text after the mark, if there is a mark.
std::pair<std::string_view, std::optional<std::string_view>> cut_at(std::string_view text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, at), text.substr(at + 1)};
}

}  // namespace

ArrayIndexes ArrayIndexes::parse(std::string_view text) {
  ArrayIndexes indexes;
  auto [list, throttle] = cut_at(trim(text), '%');
  if (throttle) indexes.most_at_once_ = index_in(*throttle, text);
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  for (const auto item : split(list, ",")) {
    const auto [range, step] = cut_at(item, ':');
    const auto [first, last] = cut_at(range, '-');
    const Run run{index_in(first, text), index_in(last.value_or(first), text),
                  index_in(step.value_or("1"), text)};
    if (run.last < run.first) fail("the range {} runs backwards", in_quotes(item));
    if (run.step == 0) fail("the step in {} must be 1 or more", in_quotes(item));
    indexes.runs_.push_back(run);
  }
  return indexes;
}

Count ArrayIndexes::count() const {
  Count sum = 0;
  for (const Run& run : runs_) sum += (run.last - run.first) / run.step + 1;
  return sum;
}

std::pair<std::int64_t, std::int64_t> ArrayIndexes::bounds() const {
  std::int64_t lowest = largest_array_index;
  std::int64_t highest = 0;
  for (const Run& run : runs_) {
    lowest = std::min(lowest, run.first);
    highest = std::max(highest, run.last - (run.last - run.first) % run.step);
  }
  return {lowest, highest};
}

std::vector<std::int64_t> ArrayIndexes::all() const {
  std::vector<std::int64_t> indexes;
  for (const Run& run : runs_) {
    for (std::int64_t index = run.first; index <= run.last; index += run.step) indexes.push_back(index);
  }
  std::ranges::sort(indexes);
  indexes.erase(std::ranges::unique(indexes).begin(), indexes.end());
  return indexes;
}

std::map<std::string, std::string> array_variables(const std::vector<std::int64_t>& indexes) {
  std::int64_t step = 0;
  for (const std::int64_t index : indexes) step = std::gcd(step, index - indexes.front());
  const bool is_even = step > 0 && (indexes.back() - indexes.front()) / step + 1 == std::ssize(indexes);
  return {{"SLURM_ARRAY_TASK_COUNT", std::to_string(indexes.size())},
          {"SLURM_ARRAY_TASK_MIN", std::to_string(indexes.front())},
          {"SLURM_ARRAY_TASK_MAX", std::to_string(indexes.back())},
          {"SLURM_ARRAY_TASK_STEP", std::to_string(is_even ? step : 1)}};
}

std::string spell_indexes(const std::vector<std::int64_t>& indexes) {
  Strings runs;
  for (size_t first = 0; first < indexes.size();) {
    size_t last = first;
    while (last + 1 < indexes.size() && indexes[last + 1] == indexes[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(indexes[first])
                                 : fmt::format("{}-{}", indexes[first], indexes[last]));
    first = last + 1;
  }
  return join(runs, ",");
}

}  // namespace besd
