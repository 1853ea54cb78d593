// The numbers that stand for things in the store. Each number is fixed for ever, whatever order the
// enumerations have, and no query may compare two codes for more than equality. A new value takes the next
// free number.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

// The kinds of row in the label table.
enum LabelKind : int {
  project_label = 0,
  node_label = 1,
  arrived_label = 2,           // An awaited file that has come.
  last_piece_label = 3,        // The digest of such a file's last piece.
  input_digest_label = 4,      // What the submit key covers besides the job.
  elements_project_label = 5,  // On an array: a project that each element has, besides the first.
  log_label = 6,               // An account and a file that the job's output goes to, as other jobs' may.
  data_label = 7,              // The id of a data set that the job reads.
};

// clang-format off
constexpr std::int64_t stored_code(State state) {
  switch (state) {
    case State::pending:   return 0;
    case State::running:   return 1;
    case State::finished:  return 2;
    case State::failed:    return 3;
    case State::cancelled: return 4;
  }
  return -1;
}

constexpr std::int64_t stored_code(Phase phase) {
  switch (phase) {
    case Phase::awaiting_files: return 0;
    case Phase::staging_in:     return 1;
    case Phase::queued:         return 2;
    case Phase::executing:      return 3;
    case Phase::staging_out:    return 4;
    case Phase::ended:          return 5;
    case Phase::awaiting_others:   return 6;
    case Phase::awaiting_elements: return 7;
  }
  return -1;
}
// clang-format on

}  // namespace besd
