// This inflates compressed request bodies up to a limit, so that a small request cannot fill the memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace besd {

// Inflates gzip or zlib data. Nothing if it grows past `most` bytes; throws if it is corrupt.
std::optional<std::string> inflate_up_to(std::string_view data, size_t most);

}  // namespace besd
