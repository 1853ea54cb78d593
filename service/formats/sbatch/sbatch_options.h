// Reading sbatch's options, from a script's directives or a command line, as sbatch reads them.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

struct SbatchOption {
  std::string name;  // In full, without its dashes.
  std::optional<std::string> value;
  long line = 0;  // Of a directive.

  // "--name" or "--name=value".
  std::string text() const { return value ? "--" + name + "=" + *value : "--" + name; }
};
using SbatchOptions = std::vector<SbatchOption>;

// The name of the option that stands between the components of a heterogeneous job.
constexpr const char* component_separator = "hetjob";

// An option that sbatch does not have by itself is kept, since a site's plug-in may add the option. Both
// parsers throw on a bad option.
SbatchOptions parse_sbatch_options(const Strings& words);
// The text of one besd:SchedulerOption.
SbatchOptions parse_scheduler_option(const std::string& text);
// Splits as a shell would, and stops at a comment.
Strings option_words(std::string_view text);

struct Directives {
  SbatchOptions options;
  std::vector<std::pair<long, std::string>> problems;  // By line.
  std::vector<std::pair<long, std::string>> unread;  // Lines that look like directives, and why they are not.
};
Directives directives_in(std::string_view script);

// A flag has the empty value. As for sbatch, the last of several counts.
std::optional<std::string> last_value(const SbatchOptions& options, std::string_view name);
// Both functions take names with spaces between them.
bool is_among(std::string_view name, std::string_view names);
void drop_options(SbatchOptions& options, std::string_view names);

// Whether sbatch could take an option's name for `full_name`, as it takes any start of a name that is unlike
// the others.
bool may_stand_for(std::string_view name, std::string_view full_name);
bool is_flag_option(std::string_view name);
// How many words the option takes that starts with `word`, such as "-t" or "--time=5". Nothing unless sbatch
// has an option of just that spelling.
std::optional<size_t> words_in_option(std::string_view word);

}  // namespace besd
