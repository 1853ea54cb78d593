// What bes says if bes ends with a job in hand. A second process prints the words, so they appear even after
// SIGKILL.
#pragma once

#include <string_view>

namespace besd {

// In place of any earlier words.
void set_last_words(std::string_view words);
void clear_last_words();

}  // namespace besd
