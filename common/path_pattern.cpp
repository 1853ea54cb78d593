#include "common/path_pattern.h"

#include <algorithm>

#include <fnmatch.h>

#include "common/file_state.h"

namespace besd {

namespace {

constexpr std::string_view any_folders = "**";

}  // namespace

PathPattern::PathPattern(const Path& pattern) : pattern_(pattern) {
  for (const Path& part : pattern) {
    const std::string& step = part.native();
    if (step.empty() || step == ".") continue;
    // "**.csv" is "**/*.csv".
    if (step.starts_with(any_folders)) steps_.emplace_back(any_folders);
    if (step != any_folders) steps_.push_back(step);
  }
  if (!steps_.empty() && steps_.back() == any_folders) steps_.back() = "*";
}

PathPattern::Places PathPattern::with_empty_stars(Places places) const {
  for (const size_t place : places) {
    if (place < steps_.size() && steps_[place] == any_folders) places.insert(place + 1);
  }
  return places;
}

PathPattern::Places PathPattern::after(const Places& places, const std::string& name) const {
  Places next;
  for (const size_t place : places) {
    if (place == steps_.size()) return {place};
    if (fnmatch(steps_[place].c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
    next.insert(steps_[place] == any_folders ? place : place + 1);
  }
  return with_empty_stars(std::move(next));
}

PathPattern::Places PathPattern::after_path(const Path& name) const {
  Places places = with_empty_stars({0});
  for (const Path& step : name) places = after(places, step);
  return places;
}

PathPattern::Places PathPattern::without_stars(Places places) const {
  std::erase_if(places, [&](size_t place) { return steps_[place] == any_folders; });
  return places;
}

bool PathPattern::covers(const Path& name) const { return after_path(name).contains(steps_.size()); }

bool PathPattern::may_match_inside(const Path& name) const { return !after_path(name).empty(); }

size_t PathPattern::plain_steps() const {
  const auto is_plain = [](const std::string& step) {
    return step.find_first_of("*?[\\") == std::string::npos;
  };
  return std::ranges::find_if_not(steps_, is_plain) - steps_.begin();
}

Strings PathPattern::matches_in(const Path& folder, Strings* links_passed_over) const {
  if (is_name_taken(folder / pattern_)) return {pattern_};
  // The plain steps may be "..", or lead through folders that cannot be listed.
  const size_t plain = plain_steps();
  if (plain == steps_.size()) return {};
  Path start;
  for (size_t place = 0; place < plain; ++place) start /= steps_[place];
  Search search{folder, links_passed_over};
  search_in(start, with_empty_stars({plain}), {}, search);
  return search.found;
}

// `above` has the real paths of the folders on the way here, so that a loop of links ends.
void PathPattern::search_in(const Path& name, const Places& places, std::set<Path> above,
                            Search& search) const {
  const Path folder = search.folder / name;
  std::error_code unusable;
  if (places.empty() || !std::filesystem::is_directory(folder, unusable)) return;
  if (!above.insert(std::filesystem::canonical(folder)).second) return;
  const bool wants_folders = !pattern_.has_filename();
  for (const Path& entry : all_entries_of(folder)) {
    const Path inner = name / entry.filename();
    Places next = after(places, entry.filename());
    if (next.empty()) continue;
    const bool is_folder = std::filesystem::is_directory(entry, unusable);
    if (next.contains(steps_.size())) {
      if (is_folder || !wants_folders) search.found.push_back(inner);
      continue;
    }
    if (is_folder && search.links_passed_over != nullptr && std::filesystem::is_symlink(entry)) {
      next = after(without_stars(places), entry.filename());
      if (next.empty()) search.links_passed_over->push_back(inner);
    }
    search_in(inner, next, above, search);
  }
}

}  // namespace besd
