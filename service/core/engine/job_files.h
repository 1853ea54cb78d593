// Reading and writing a job's files. bes-runner opens them, as the job's account.
#pragma once

#include "service/core/engine/queries.h"

namespace besd {

constexpr Count largest_file_piece = 4 << 20;

struct FileRange {
  std::string stream;  // "stdout", "stderr" or "files", the list of them; or else a name.
  std::string name;
  Count offset = 0;
  Count length = largest_file_piece;
};

struct FilePiece {
  std::string data;
  Count file_size = 0;
};

FilePiece read_activity_file(Engine& engine, const Caller& caller, ActivityId id, const FileRange& range);
// Gives the bytes written so far. A piece can be sent again.
Count write_activity_file(Engine& engine, const Caller& caller, ActivityId id, const FileRange& place,
                          std::string_view data, bool last);

}  // namespace besd
