// The exit codes and error reporting that the programs share.
#pragma once

#include <iostream>

#include <CLI/CLI.hpp>

#include "common/text.h"

namespace besd {

// Parses the arguments, which runs the chosen command. 1 is a failure, 2 wrong usage.
inline int run_command_line(CLI::App& app, int argc, char** argv) {
  if (!app.get_subcommands(nullptr).empty())
    app.set_help_all_flag("--help-all", "Print the help of every command and exit");
  app.set_version_flag("--version", app.get_name() + " " BESD_VERSION);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::RuntimeError& chosen) {
    return chosen.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    for (const auto line : lines(error.what()))
      std::cerr << app.get_name() << ": " << printable(line) << '\n';
    return 1;
  }
}

}  // namespace besd
