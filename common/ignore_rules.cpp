#include "common/ignore_rules.h"

#include <algorithm>

#include <fnmatch.h>

namespace besd {

namespace {

// A space after a backslash stays.
std::string_view without_last_spaces(std::string_view line) {
  size_t end = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') ++i;
    end = i + 1;
  }
  return line.substr(0, end);
}

bool is_any_depth(const std::string& step) {
  return step.size() > 1 && step.find_first_not_of('*') == std::string::npos;
}

}  // namespace

IgnoreRules::IgnoreRules(std::span<const std::string_view> lines) {
  for (std::string_view line : lines) {
    if (line.starts_with('#')) continue;
    line = without_last_spaces(line);
    Rule rule{.takes_back = line.starts_with('!'), .is_only_for_folders = line.ends_with('/')};
    if (rule.takes_back) line.remove_prefix(1);
    if (rule.is_only_for_folders) line.remove_suffix(1);
    if (line.empty()) continue;
    // With no slash left in it, a pattern matches at any depth.
    if (!contains(line, "/")) rule.steps.emplace_back("**");
    if (line.starts_with('/')) line.remove_prefix(1);
    for (const auto step : split(line, "/")) rule.steps.emplace_back(step);
    // At the end, "**" is all that a folder holds, but not the folder.
    if (is_any_depth(rule.steps.back())) rule.steps.emplace_back("*");
    rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::Rule::matches(const Strings& name) const {
  // Whether the pattern's steps so far can take up just so many of the name's steps.
  std::vector<char> takes(name.size() + 1);
  takes[0] = 1;
  for (const std::string& step : steps) {
    if (is_any_depth(step)) {
      std::fill(std::ranges::find(takes, 1), takes.end(), 1);
      continue;
    }
    for (size_t count = name.size(); count > 0; --count)
      takes[count] = takes[count - 1] == 1 && fnmatch(step.c_str(), name[count - 1].c_str(), 0) == 0 ? 1 : 0;
    takes[0] = 0;
  }
  return takes.back() == 1;
}

std::optional<bool> IgnoreRules::ignores(std::string_view name, bool is_folder) const {
  if (rules_.empty()) return std::nullopt;
  const auto parts = split(name, "/");
  const Strings steps(parts.begin(), parts.end());
  const auto last = std::find_if(rules_.rbegin(), rules_.rend(), [&](const Rule& rule) {
    return (is_folder || !rule.is_only_for_folders) && rule.matches(steps);
  });
  if (last == rules_.rend()) return std::nullopt;
  return !last->takes_back;
}

}  // namespace besd
