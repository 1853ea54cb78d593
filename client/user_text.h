// Reads a text file that a person or a spreadsheet has saved.
#pragma once

#include "common/files.h"

namespace besd {

// Windows tools save UTF-16 with a byte-order mark, and that is turned into UTF-8. "-" is the standard input.
std::string read_user_text(const Path& file);

}  // namespace besd
