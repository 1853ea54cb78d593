// These print tables and messages for people. Text from the service is escaped before it is shown.
#pragma once

#include "client/printout.h"

namespace besd {

// Each text is empty for a value that is not known.
std::string count_text(MaybeCount value);
std::string size_text(MaybeCount bytes);
// Escapes what a terminal would obey. The result is the same document to any XML reader.
std::string xml_for_terminal(std::string xml);

// To standard error.
void say(std::string_view message);
// All that has been said.
const Strings& things_said();
// One line that counts up on a terminal; elsewhere only the line's last state.
void show_progress(std::string_view verb, const std::string& name, Count done, Count size);
// For when there are too many files to name: from now on, a finished line is erased, or never shown.
void keep_no_progress_lines();
std::string json_list(const std::string& opening, const Strings& items);
void add_activities(Printout& out, const Attributes& attributes, const Strings& ids,
                    const std::vector<Activity>& activities, bool json, bool is_long);

// Says each fault, and calls `use` with the id and value of each other item. False if there was a fault.
template <class T, class Use>
bool for_each_answer(const Strings& ids, const std::vector<Item<T>>& items, Use use) {
  bool all_answered = true;
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i]) {
      use(ids[i], *items[i]);
    } else {
      say(items[i].error());
      all_answered = false;
    }
  }
  return all_answered;
}

}  // namespace besd
