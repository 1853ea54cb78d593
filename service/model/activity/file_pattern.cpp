#include "service/model/activity/file_pattern.h"

#include <algorithm>

#include <fmt/format.h>

namespace besd {

std::string expand_file_pattern(std::string_view pattern,
                                const std::function<std::string(std::string_view)>& literal,
                                const std::function<std::optional<std::string>(char, int)>& field) {
  // A backslash anywhere turns the fields off.
  if (contains(pattern, "\\")) return literal(replace_all(pattern, "\\", ""));
  std::string name;
  while (contains(pattern, "%")) {
    name += literal(pattern.substr(0, pattern.find('%')));
    pattern.remove_prefix(pattern.find('%'));
    const size_t letter = pattern.find_first_not_of("0123456789", 1);
    if (letter == std::string_view::npos) break;
    const int width = std::min(parse_number<int>(pattern.substr(1, letter - 1)).value_or(0), 10);
    const auto value = pattern[letter] == '%' ? literal("%") : field(pattern[letter], width);
    name += value.value_or(literal(pattern.substr(0, letter + 1)));
    pattern.remove_prefix(letter + 1);
  }
  return name + literal(pattern);
}

std::optional<std::string> fixed_file_field(char letter, int width, const std::string& account,
                                            const std::string& name) {
  if (letter == 'u') return account;
  if (letter == 'x') return name;
  if (letter == 's') return "batch";
  if (letter == 'a') return "4294967294";  // Slurm's number for "none".
  if (letter == 'n' || letter == 't') return std::string(std::max(width, 1), '0');
  return std::nullopt;
}

std::string file_named_by(std::string_view pattern, const PatternFacts& facts) {
  const auto field = [&](char letter, int width) -> std::optional<std::string> {
    const auto padded = [width](std::int64_t number) { return fmt::format("{:0{}}", number, width); };
    if (letter == 'A') return padded(facts.array.value_or(facts.id));
    if (letter == 'a' && facts.array) return padded(facts.index);
    if (letter == 'j' || letter == 'J') return padded(facts.id);
    if (letter == 'N') return facts.node;
    return fixed_file_field(letter, width, facts.account, facts.name);
  };
  const auto as_it_is = [](std::string_view text) { return std::string(text); };
  return expand_file_pattern(pattern, as_it_is, field);
}

}  // namespace besd
