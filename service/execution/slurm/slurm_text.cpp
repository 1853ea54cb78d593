#include "service/execution/slurm/slurm_text.h"

#include <algorithm>

namespace besd {

std::string_view unless_null(std::string_view value) {
  const bool is_null =
      value == "(null)" || value == "N/A" || value == "n/a" || value == "None" || value == "None assigned";
  return is_null ? "" : value;
}

std::optional<Time> slurm_time(std::string_view text) {
  const std::int64_t seconds = parse_number<std::int64_t>(text).value_or(0);
  if (seconds <= 0 || seconds >= 1'000'000'000'000) return std::nullopt;
  return from_unix_seconds(seconds);
}

MaybeCount slurm_duration(std::string_view text) {
  const auto parts = words(text, "-:");
  constexpr std::array<Count, 4> units{1, 60, 3600, 86400};
  Count seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto value = parse_number<Count>(parts[parts.size() - 1 - i]);
    if (!value || i >= units.size()) return std::nullopt;
    seconds += *value * units.at(i);
  }
  return parts.empty() ? std::nullopt : MaybeCount(seconds);
}

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> signs) {
  return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(text, sign); });
}

std::string_view SlurmRecord::from(std::string_view key) const {
  for (size_t at = line_.find(key); at != std::string_view::npos; at = line_.find(key, at + 1)) {
    if ((at == 0 || line_[at - 1] == ' ') && line_.substr(at + key.size()).starts_with('='))
      return line_.substr(at + key.size() + 1);
  }
  return "";
}

std::string_view SlurmRecord::operator[](std::string_view key) const {
  const std::string_view rest = from(key);
  return unless_null(rest.substr(0, rest.find(' ')));
}

MaybeCount SlurmRecord::bytes(std::string_view key) const {
  const MaybeCount mebibytes = count(key);
  if (!mebibytes) return std::nullopt;
  return *mebibytes << 20;
}

Strings SlurmRecord::list(std::string_view key) const {
  Strings items;
  for (const auto item : words((*this)[key], ",")) items.push_back(printable(item));
  return items;
}

}  // namespace besd
