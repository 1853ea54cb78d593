#include "client/printout.h"

#include <iostream>

#include <fmt/format.h>

#include "client/output.h"

namespace besd {

void Printout::note_if_old(const std::optional<SchedulerContact>& scheduler) {
  if (!scheduler || scheduler->reachable) return;
  if (scheduler->age_seconds) {
    const std::string age = human_duration(from_seconds(*scheduler->age_seconds));
    notes.push_back(fmt::format("Slurm is not answering; this is how things stood {} ago", age));
  } else {
    notes.emplace_back("Slurm has not answered since the service started; this is what was known before");
  }
}

int Printout::print() const {
  std::cout << text;
  if (table) table->print();
  if (print_charts) print_charts();
  if (!json.empty()) std::cout << json << '\n';
  std::cout.flush();
  std::ranges::for_each(notes, say);
  return code;
}

}  // namespace besd
