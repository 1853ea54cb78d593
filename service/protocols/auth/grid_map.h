// A grid-mapfile says which accounts each certificate subject may use. The first is its default.
#pragma once

#include <map>

#include "common/text.h"

namespace besd {

// By Subject::text().
using GridMap = std::map<std::string, Strings>;

// Throws one error that lists each bad line.
GridMap parse_grid_map(std::string_view text, const std::string& file_name);
bool is_account_name(std::string_view name);

}  // namespace besd
