// Patterns for files, as a shell has them: "*", "?" and "[...]" within one name, and "**" for any number of
// folders. Only a dot in the pattern matches the dot that starts a hidden name. A folder that matches stands
// for all that it holds.
#pragma once

#include <set>

#include "common/files.h"
#include "common/text.h"

namespace besd {

class PathPattern {
 public:
  explicit PathPattern(const Path& pattern);

  // Whether the name, or a folder above it, matches.
  bool covers(const Path& name) const;
  // Whether something in a folder called `name` could match.
  bool may_match_inside(const Path& name) const;
  // How many of the pattern's first steps are names that were typed in full.
  size_t plain_steps() const;
  // In order, and relative to the folder unless the pattern is absolute. A name that exists stands for
  // itself, whatever characters it has. Throws if a folder that could hold a match cannot be read. "**" goes
  // into linked folders too, unless `links_passed_over` is given to take those links' names.
  Strings matches_in(const Path& folder, Strings* links_passed_over = nullptr) const;

 private:
  // The steps of the pattern that the next name may meet. The number of steps means that all have matched.
  using Places = std::set<size_t>;

  struct Search {
    Path folder;
    Strings* links_passed_over;
    Strings found;
  };

  Places with_empty_stars(Places places) const;
  Places after(const Places& places, const std::string& name) const;
  Places after_path(const Path& name) const;
  Places without_stars(Places places) const;
  void search_in(const Path& name, const Places& places, std::set<Path> above, Search& search) const;

  const Path pattern_;
  Strings steps_;
};

}  // namespace besd
