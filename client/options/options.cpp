#include "client/options/options.h"

#include "common/failure.h"

namespace besd {

CLI::App* add_command(CLI::App& app, const char* name, const char* description, std::function<int()> run) {
  return app.add_subcommand(name, description)->callback([run = std::move(run)] {
    if (const int code = run(); code != 0) throw CLI::RuntimeError(code);
  });
}

CLI::Option* repeatable(CLI::App* command, const char* name, Strings& values, const char* value_name,
                        const char* description) {
  return command->add_option(name, values, description)->allow_extra_args(false)->option_text(value_name);
}

CLI::Option* single(CLI::App* command, const char* name, std::string& value, const char* value_name,
                    const char* description) {
  return command->add_option(name, value, description)->option_text(value_name);
}

CLI::Validator parsed_by(const std::function<void(const std::string&)>& parse) {
  const auto problem_with = [parse](const std::string& text) -> std::string {
    try {
      parse(text);
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  return {problem_with, ""};
}

CLI::Validator at_least(double least) {
  return parsed_by([least](const std::string& text) {
    if (parse_number<double>(text).value_or(-1) < least)
      fail("{} is not a number of {} or more", in_quotes(text), least);
  });
}

}  // namespace besd
