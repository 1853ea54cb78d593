// What bes says if it ends while it has a job in hand. A second process says it, so it is said even after
// SIGKILL.
#pragma once

#include <string_view>

namespace besd {

// In place of any earlier words.
void set_last_words(std::string_view words);
void clear_last_words();

}  // namespace besd
