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

// For options that are settled. A flag has the empty value.
std::optional<std::string> value_of_option(const Strings& options, std::string_view name);

// "30" is minutes, "10:00" minutes and seconds, "2:00:00" starts with hours, and "1-12" with days.
MaybeCount parse_sbatch_time(std::string_view text);

}  // namespace besd
