// These are small operations on text. None of them depends on the locale.
#pragma once

#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace besd {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool same_ignoring_case(std::string_view a, std::string_view b);
// In any alphabet, unlike the three above.
bool contains_ignoring_case(std::string_view text, std::string_view part);
// Keeps empty parts, so "a,,b" has three.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
// The parts between runs of any of the separators.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t\r\n");
// Lines of a file that a person saved: any line end, with or without a byte-order mark.
std::vector<std::string_view> lines(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& list, std::string_view item);
bool contains_any(const Strings& list, const Strings& items);

// With no control character. Most text is, and needs none of the cleaning below.
bool is_plain_ascii(std::string_view text);
// Replaces whatever XML 1.0 cannot carry (bad UTF-8, most control characters) with U+FFFD.
std::string clean_text(std::string_view text);
// Escapes control characters and bad UTF-8. Certificate subjects are stored in this form.
std::string with_controls_escaped(std::string_view text);
// As with_controls_escaped(), and also escapes the characters that change the direction of writing, so that
// text cannot forge a log line or drive a terminal.
std::string printable(std::string_view text);
// For JSON or XML, whose own rules let through some characters that a terminal would obey. `format` spells
// the number of each such character.
std::string with_terminal_commands_escaped(std::string text, std::string_view format);
// If the text is longer than `longest`, the text's middle is left out.
std::string shortened(std::string text, size_t longest);
// The start of a value, in quotes, for an error message.
std::string in_quotes(std::string_view text);
// "1.5G": binary units.
std::string human_bytes(double bytes);

// The whole text as one number, or nothing.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc{} || result.ptr != text.data() + text.size()) return std::nullopt;
  return value;
}
// Spells the number as std::to_chars does, with `format` as the further arguments.
template <class Number, class... Format>
void append_number(std::string& text, Number number, Format... format) {
  std::array<char, 32> digits;
  text.append(digits.data(),
              std::to_chars(digits.begin(), digits.end(), number, format...).ptr - digits.begin());
}
// true, false, 1 or 0, in any letter case.
std::optional<bool> parse_boolean(std::string_view text);

inline std::optional<std::string> unless_empty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

// For long listings, where the text should grow once and not for each part.
template <class... Parts>
void append_all(std::string& text, const Parts&... parts) {
  size_t end = text.size();
  text.resize(end + (std::string_view(parts).size() + ...));
  ((end += std::string_view(parts).copy(&text[end], std::string_view::npos)), ...);
}

}  // namespace besd
