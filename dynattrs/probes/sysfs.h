// These functions read kernel files that hold one value. A missing or unreadable file is not an error.
#pragma once

#include "common/files.h"
#include "dynattrs/model/node.h"

namespace besd {

inline std::string read_value(const Path& file) {
  return std::string(trim(try_read_file(file).value_or("")));
}

inline MaybeCount read_count(const Path& file) { return parse_number<Count>(read_value(file)); }

}  // namespace besd
