// A grid-mapfile says which accounts each certificate subject may use. The first account is the subject's
// default.
#pragma once

#include <map>

#include "common/text.h"

namespace besd {

// By Subject::text().
using GridMap = std::map<std::string, Strings>;

struct MapFile {
  GridMap map;       // Of the good lines.
  Strings problems;  // A problem for each of the first bad lines, which map nobody.
};

// Throws only if the whole file is in another encoding.
MapFile parse_grid_map(std::string_view text, const std::string& file_name);
// Directory services give names such as "ann@lab.org", "LAB\ann", "Ann Lee" and "n1$".
bool is_account_name(std::string_view name);

}  // namespace besd
