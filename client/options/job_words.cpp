#include "client/options/job_words.h"

#include <fstream>

#include <fmt/core.h>

#include "client/commands.h"
#include "client/output.h"

namespace besd {

namespace {

// A pipe is not looked into, since it can be read only once.
bool is_script_file(const std::string& name) {
  std::error_code unusable;
  if (!std::filesystem::is_regular_file(name, unusable)) return false;
  std::string start(8, '\0');
  std::ifstream(name).read(start.data(), std::ssize(start));
  return starts_as_script(start);
}

const CLI::Option* option_of(const CLI::App& app, const CLI::App& command, const std::string& word) {
  const CLI::Option* own = command.get_option_no_throw(word);
  return own != nullptr ? own : app.get_option_no_throw(word);
}

// The place of the first word from `next` on that is neither an option nor an option's value.
size_t place_of_operand(const CLI::App& app, const CLI::App& command, const Strings& words, size_t next) {
  while (next < words.size() && words[next].starts_with("--")) {
    const CLI::Option* option = option_of(app, command, words[next]);
    const bool takes_next = option != nullptr && option->get_items_expected_max() > 0;
    next += takes_next ? 2 : 1;
  }
  return next;
}

void note_own_options(const CLI::App& app, const CLI::App& command, const Strings& arguments) {
  const auto is_own = [&](const std::string& word) {
    return word.starts_with("--") && option_of(app, command, word.substr(0, word.find('='))) != nullptr;
  };
  if (const auto found = std::ranges::find_if(arguments, is_own); found != arguments.end())
    say(fmt::format("the script gets {} as an argument; options for bes go before the script",
                    in_quotes(*found)));
}

}  // namespace

JobWords find_job_words(const CLI::App& app, const Strings& words) {
  const auto separator = std::ranges::find(words, "--");
  const Strings before(words.begin(), separator);
  const size_t name = place_of_operand(app, app, before, 1);
  if (name < before.size() && (before[name] == "run" || before[name] == "submit")) {
    const CLI::App& command = *app.get_subcommand(before[name]);
    const size_t file = place_of_operand(app, command, before, name + 1);
    const bool has_arguments = file + 1 < before.size();
    if (has_arguments && is_script_file(before[file])) {
      const Strings arguments(words.begin() + static_cast<std::ptrdiff_t>(file) + 1, words.end());
      note_own_options(app, command, arguments);
      return {file + 1, arguments};
    }
  }
  if (separator == words.end()) return {words.size()};
  return {before.size(), Strings(separator + 1, words.end())};
}

}  // namespace besd
