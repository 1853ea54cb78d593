#include "service/execution/batch/dispatcher.h"

namespace besd {

CommandError error_of(const CommandResult& failure, const BatchDriver& driver) {
  if (failure.status == command_not_started) return {ErrorClass::refused};
  if (failure.status == command_not_reached) return {ErrorClass::later, Obstacle::no_contact};
  if (failure.status < 0) return {ErrorClass::unclear, Obstacle::no_contact};
  if (failure.status == 0) return {ErrorClass::unclear, Obstacle::unknown};
  // Some commands print their errors as output.
  return driver.classify(failure.errors + "\n" + failure.output);
}

std::string words_of(const CommandResult& failure) {
  constexpr size_t longest = 2000;
  const std::string_view said = trim(failure.errors.empty() ? failure.output : failure.errors);
  if (said.empty())
    return "the command ended with status " + std::to_string(failure.status) + ", and said nothing";
  if (said.size() <= longest) return clean_text(said);
  // A banner comes first, and the verdict last.
  return "..." + clean_text(said.substr(said.size() - longest));
}

}  // namespace besd
