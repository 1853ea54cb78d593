// This function inflates compressed request bodies up to a limit, so that a small request cannot fill the
// memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace besd {

// Inflates gzip or zlib data. Nothing if the output grows past `most` bytes; throws if the data is corrupt.
std::optional<std::string> inflate_up_to(std::string_view data, size_t most);

}  // namespace besd
