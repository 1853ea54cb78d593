// Names such as "%x-%j.out", for the places where no scheduler spells them for us.
#pragma once

#include <functional>

#include "common/text.h"

namespace besd {

// Spells a file's name. `literal` gets plain text, and `field` each letter that follows a per cent sign, with
// the width that a number is to be padded to. `field` gives nothing for a letter that it does not know.
std::string expand_file_pattern(std::string_view pattern,
                                const std::function<std::string(std::string_view)>& literal,
                                const std::function<std::optional<std::string>(char, int)>& field);

// The fields that are the same on every back end, for a job that is no element.
std::optional<std::string> fixed_file_field(char letter, int width, const std::string& account,
                                            const std::string& name);

// What the fields of a pattern stand for, once a job has started.
struct PatternFacts {
  std::string account;
  std::string name;
  std::string node;
  std::int64_t id = 0;
  std::optional<std::int64_t> array;
  std::int64_t index = 0;
};
std::string file_named_by(std::string_view pattern, const PatternFacts& facts);

constexpr const char* default_output_pattern(bool is_array) {
  return is_array ? "slurm-%A_%a.out" : "slurm-%j.out";
}

}  // namespace besd
