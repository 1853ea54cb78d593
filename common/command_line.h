// All the programs parse their arguments here, so they share their exit codes and error reporting.
#pragma once

#include <iostream>

#include <CLI/CLI.hpp>

#include "common/text.h"

namespace besd {

// CLI11 reads a value such as "[ab]" as a list, and takes its brackets off. Such a value passes the parser
// with this after it.
constexpr std::string_view bracket_shield = "\x1f";

inline void unshield_values_of(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    option->transform([](std::string value) {
      if (value.ends_with(bracket_shield)) value.pop_back();
      return value;
    });
  }
  for (CLI::App* command : app.get_subcommands(nullptr)) unshield_values_of(*command);
}

// In the order that CLI11 wants, which is last first.
inline Strings shielded_words(CLI::App& app, int argc, char** argv) {
  Strings words;
  bool has_shield = false;
  for (int i = argc - 1; i > 0; --i) {
    std::string& word = words.emplace_back(argv[i]);
    const bool has_list = word.starts_with('[') || (word.starts_with('-') && contains(word, "["));
    if (!has_list || !word.ends_with(']')) continue;
    word += bracket_shield;
    has_shield = true;
  }
  if (has_shield) unshield_values_of(app);
  return words;
}

// Parses the arguments, which runs the chosen command. 1 is a failure, 2 wrong usage. `failed` also hears of
// a failure.
inline int run_command_line(CLI::App& app, int argc, char** argv,
                            const std::function<void(const std::string&)>& failed = {}) {
  const bool has_commands = !app.get_subcommands(nullptr).empty();
  if (has_commands) app.set_help_all_flag("--help-all", "Print the help of every command and exit");
  app.set_version_flag("--version", app.get_name() + " " BESD_VERSION);
  try {
    app.parse(shielded_words(app, argc, argv));
    return 0;
  } catch (const CLI::RuntimeError& chosen) {
    return chosen.get_exit_code();
  } catch (const CLI::ParseError& error) {
    // CLI11 also throws for --help and --version, which are not failures.
    const bool only_asked_for_help = app.exit(error) == 0;
    return only_asked_for_help ? 0 : 2;
  } catch (const std::exception& error) {
    for (const auto line : lines(error.what()))
      std::cerr << app.get_name() << ": " << printable(line) << '\n';
    if (failed) failed(error.what());
    return 1;
  }
}

}  // namespace besd
