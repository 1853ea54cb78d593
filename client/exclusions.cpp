#include "client/exclusions.h"

#include <fmt/format.h>

#include "client/output.h"
#include "client/user_text.h"

namespace besd {

namespace {

// Ends in a slash, so that every spelling of a path gives the same.
Path whole_path(const Path& path) { return (std::filesystem::absolute(path) / "").lexically_normal(); }

}  // namespace

Exclusions::Exclusions(const Strings& skipped) {
  std::vector<std::string_view> patterns(skipped.begin(), skipped.end());
  // A shell completes a name in these ways, which git would match with nothing.
  for (std::string_view& pattern : patterns) {
    if (pattern.starts_with("/") || pattern.starts_with("../")) skipped_paths_.insert(whole_path(pattern));
    if (pattern.starts_with("./")) pattern.remove_prefix(1);
  }
  skipped_ = IgnoreRules(patterns);
}

const IgnoreRules& Exclusions::rules_in(const Path& folder) {
  const auto [known, is_new] = by_folder_.try_emplace(folder);
  const Path file = folder / ".besignore";
  if (is_new && std::filesystem::is_regular_file(file))
    known->second = IgnoreRules(lines(read_user_text(file)));
  return known->second;
}

bool Exclusions::leave_out(const Path& base, const std::string& name, bool is_folder, size_t first_depth) {
  std::optional<bool> verdict = skipped_.ignores(name, is_folder);
  if (!skipped_paths_.empty() && skipped_paths_.contains(whole_path(base / name))) verdict = true;
  // A deeper folder's rules win.
  const auto steps = split(name, "/");
  for (size_t depth = steps.size(); !verdict && depth > first_depth; --depth) {
    const size_t start = steps[depth - 1].data() - name.data();
    verdict = rules_in(base / name.substr(0, start)).ignores(name.substr(start), is_folder);
  }
  if (verdict == true) ++left_out_;
  return verdict == true;
}

bool Exclusions::skip_leaves_out(const Path& base, const std::string& name, bool is_folder) {
  return leave_out(base, name, is_folder, /*first_depth=*/SIZE_MAX);
}

void Exclusions::report() const {
  if (left_out_ == 0) return;
  say(fmt::format("left out {} {}, as --skip or a .besignore says", left_out_,
                  left_out_ == 1 ? "file or folder" : "files and folders"));
}

}  // namespace besd
