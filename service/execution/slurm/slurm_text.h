// The forms that all of Slurm's commands print values in.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

// Empty for each of Slurm's ways of saying that there is no value.
std::string_view unless_null(std::string_view value);
// As printed with SLURM_TIME_FORMAT=%s.
std::optional<Time> slurm_time(std::string_view text);
// The seconds in "2-00:00:00" or "01:30:00". Nothing for UNLIMITED.
MaybeCount slurm_duration(std::string_view text);
bool mentions_any(std::string_view text, std::initializer_list<std::string_view> signs);

// One line of "Key=value Key=value". A key's first occurrence wins, since free text comes last.
class SlurmRecord {
 public:
  explicit SlurmRecord(std::string_view line) : line_(line) {}

  // The rest of the line, from the key's value on.
  std::string_view from(std::string_view key) const;
  std::string_view operator[](std::string_view key) const;
  MaybeCount count(std::string_view key) const { return parse_number<Count>((*this)[key]); }
  // Slurm counts memory in mebibytes.
  MaybeCount bytes(std::string_view key) const;
  Strings list(std::string_view key) const;

 private:
  std::string_view line_;
};

}  // namespace besd
