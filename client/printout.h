// What a command has to show of one service. It is made without printing, so that several services can be
// asked at once and their answers joined.
#pragma once

#include "client/remote_service.h"
#include "common/text_table.h"

namespace besd {

struct Printout {
  // An unknown figure is the lowest.
  using Rank = std::pair<std::optional<double>, std::string>;

  // For people, in this order.
  std::string text;
  std::optional<Table> table;
  std::function<void()> print_charts;
  // Or else one JSON object.
  std::string json;

  Strings notes;  // For the standard error.
  // If the order matters, one for each row of the table or item of the JSON's list.
  std::vector<Rank> ranks;
  int code = 0;

  // Warns if the answer is from before an outage of the scheduler.
  void note_if_old(const std::optional<SchedulerContact>& scheduler);
  // Notes each fault, and calls `use` with the id and value of each other item.
  template <class T, class Use>
  void take_answers(const Strings& ids, const std::vector<Item<T>>& items, Use use) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i]) {
        use(ids[i], *items[i]);
        continue;
      }
      notes.push_back(items[i].error());
      code = 1;
    }
  }
  // Gives the exit code.
  int print() const;
};

}  // namespace besd
