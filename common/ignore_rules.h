// Patterns that leave files out, in the syntax of a .gitignore.
#pragma once

#include <span>

#include "common/text.h"

namespace besd {

class IgnoreRules {
 public:
  IgnoreRules() = default;
  explicit IgnoreRules(std::span<const std::string_view> lines);

  // The name starts from the folder that the rules are for. The last rule that matches the name itself
  // decides, and with no such rule there is no verdict. The caller must ask about the folders above the name
  // too.
  std::optional<bool> ignores(std::string_view name, bool is_folder) const;

 private:
  struct Rule {
    Strings steps;
    bool takes_back = false;
    bool is_only_for_folders = false;

    bool matches(const Strings& name) const;
  };

  std::vector<Rule> rules_;
};

}  // namespace besd
