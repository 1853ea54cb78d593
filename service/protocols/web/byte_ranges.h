// The headers Range and Content-Range.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

struct ByteRange {
  Count first = 0;
  Count end = 0;  // One past the last byte.
};

// Nothing for the whole file, which HTTP lets a server send in place of several ranges or a malformed range.
// The range is empty if no wanted byte is in the file.
std::optional<ByteRange> wanted_range(std::string_view header, Count size);

struct SentRange {
  std::optional<ByteRange> bytes;  // Absent for "*", which asks how much has come.
  MaybeCount size;                 // Of the whole file. Absent for "*".
};
// Throws a Refusal.
SentRange sent_range(std::string_view header);

}  // namespace besd
