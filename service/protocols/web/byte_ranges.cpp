#include "service/protocols/web/byte_ranges.h"

#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Limited to int64_t, so that adding 1 cannot overflow.
MaybeCount position_in(std::string_view text) {
  const auto number = parse_number<std::int64_t>(trim(text));
  return number >= 0 ? MaybeCount(number) : std::nullopt;
}

}  // namespace

std::optional<ByteRange> wanted_range(std::string_view header, Count size) {
  constexpr std::string_view unit = "bytes=";
  if (!lower(header).starts_with(unit)) return std::nullopt;
  const auto ends = split(header.substr(unit.size()), "-");
  if (ends.size() != 2) return std::nullopt;
  const MaybeCount first = position_in(ends[0]);
  const MaybeCount last = position_in(ends[1]);
  if (trim(ends[0]).empty() && last) return ByteRange{size - std::min(size, *last), size};
  if (!first || (last ? *last < *first : !trim(ends[1]).empty())) return std::nullopt;
  return ByteRange{std::min(size, *first), std::min(size, last.value_or(size) + 1)};
}

SentRange sent_range(std::string_view header) {
  const auto parts = words(header, " -/");
  const bool has_unit = !parts.empty() && same_ignoring_case(parts[0], "bytes");
  if (has_unit && parts.size() == 3 && parts[1] == "*") return {};
  if (has_unit && parts.size() == 4) {
    const MaybeCount first = position_in(parts[1]);
    const MaybeCount last = position_in(parts[2]);
    const MaybeCount size = position_in(parts[3]);
    if (first && last && *first <= *last && (parts[3] == "*" || *last < size))
      return {ByteRange{*first, *last + 1}, size};
  }
  refuse_value("Content-Range", "it must be like bytes 0-999/5000, or bytes */5000 to ask how much has come");
}

}  // namespace besd
