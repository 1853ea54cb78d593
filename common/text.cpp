#include "common/text.h"

#include <algorithm>
#include <clocale>
#include <cwctype>

#include <fmt/format.h>

namespace besd {

namespace {

char lower_ascii(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

// The length of the UTF-8 sequence that this byte starts, or 0 if no multi-byte sequence starts with the
// byte.
size_t sequence_length(unsigned char lead) {
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead >= 0xF0) return 4;
  if (lead >= 0xE0) return 3;
  return 2;
}

// The lower bounds refuse a character that is spelt with more bytes than it needs.
bool is_xml_character(char32_t code, size_t length) {
  if (length == 4) return code >= 0x10000 && code <= 0x10FFFF;
  if (length == 3) {
    const bool surrogate = code >= 0xD800 && code < 0xE000;
    return code >= 0x800 && code <= 0xFFFD && !surrogate;
  }
  return true;
}

// For a sequence of two bytes or more.
char32_t code_of(std::string_view sequence) {
  char32_t code = static_cast<unsigned char>(sequence[0]) & (0x7FU >> sequence.size());
  for (const unsigned char next : sequence.substr(1)) code = code << 6 | (next & 0x3F);
  return code;
}

bool is_continuation(unsigned char byte) { return (byte & 0xC0) == 0x80; }

// DEL, the C1 controls, the line separators, and whatever sets the direction of writing.
bool commands_terminal(char32_t code) {
  if (code >= 0x7F && code < 0xA0) return true;
  if (code >= 0x2028 && code <= 0x202E) return true;
  if (code >= 0x2066 && code <= 0x2069) return true;
  return code == 0x061C || code == 0x200E || code == 0x200F;
}

// The length of the character that starts the text, or 0 if XML has no such character.
size_t xml_character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) {
    const bool allowed = lead >= 0x20 || lead == '\t' || lead == '\n' || lead == '\r';
    return allowed ? 1 : 0;
  }
  const size_t length = sequence_length(lead);
  if (length == 0 || text.size() < length) return 0;
  if (!std::ranges::all_of(text.substr(1, length - 1), is_continuation)) return 0;
  return is_xml_character(code_of(text.substr(0, length)), length) ? length : 0;
}

std::u32string in_small_letters(std::string_view text) {
  static const auto unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::u32string letters;
  while (!text.empty()) {
    const size_t length = std::max<size_t>(1, xml_character_length(text));
    char32_t letter = static_cast<unsigned char>(lower_ascii(text[0]));
    if (length > 1) letter = code_of(text.substr(0, length));
    if (length > 1 && unicode != nullptr) letter = towlower_l(letter, unicode);
    letters.push_back(letter);
    text.remove_prefix(length);
  }
  return letters;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return "";
  const size_t last = text.find_last_not_of(" \t\r\n");
  return text.substr(first, last - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower_ascii);
  return result;
}

bool contains_ignoring_case(std::string_view text, std::string_view part) {
  return in_small_letters(text).find(in_small_letters(part)) != std::u32string::npos;
}

std::string upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return result;
}

bool same_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_ascii, lower_ascii);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const size_t end = text.find(separator);
    if (end == std::string_view::npos) break;
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const size_t end = text.find_first_of(separators, start);
    parts.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

std::vector<std::string_view> lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end);
    if (text.starts_with("\r\n")) {
      text.remove_prefix(2);
    } else if (!text.empty()) {
      text.remove_prefix(1);
    }
  }
  return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  const auto parts = split(text, from);
  return join(Strings(parts.begin(), parts.end()), to);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains_any(const Strings& list, const Strings& items) {
  return std::ranges::find_first_of(list, items) != list.end();
}

bool contains(const Strings& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= 0x20 && c < 0x7F; });
}

std::string clean_text(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  constexpr std::string_view replacement_character = "\xEF\xBF\xBD";
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const size_t length = xml_character_length(text);
    if (length == 0) {
      result += replacement_character;
      text.remove_prefix(1);
    } else {
      result += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return result;
}

std::string with_controls_escaped(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const size_t length = xml_character_length(text);
    const auto lead = static_cast<unsigned char>(text[0]);
    const bool c1_control = length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
    const bool escape = length == 0 || lead < 0x20 || lead == 0x7F || c1_control;
    if (escape) {
      result += lead == '\n' ? "\\n" : fmt::format("\\x{:02x}", lead);
      text.remove_prefix(1);
    } else {
      result += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return result;
}

std::string printable(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  return with_terminal_commands_escaped(with_controls_escaped(text), "\\u{:04x}");
}

std::string with_terminal_commands_escaped(std::string text, std::string_view format) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x7F; })) return text;
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t length = std::max<size_t>(1, xml_character_length(rest));
    const std::string_view character = rest.substr(0, length);
    const char32_t code = length > 1 ? code_of(character) : static_cast<unsigned char>(character[0]);
    if (commands_terminal(code)) {
      result += fmt::format(fmt::runtime(format), std::uint32_t{code});
    } else {
      result += character;
    }
    rest.remove_prefix(length);
  }
  return result;
}

std::string shortened(std::string text, size_t longest) {
  if (text.size() <= longest) return text;
  constexpr std::string_view gap = " ... ";
  const size_t kept = (longest - gap.size()) / 2;
  size_t head_end = kept;
  while (head_end > 0 && is_continuation(text[head_end])) --head_end;
  size_t tail_start = text.size() - kept;
  while (tail_start < text.size() && is_continuation(text[tail_start])) ++tail_start;
  return fmt::format("{}{}{}", text.substr(0, head_end), gap, text.substr(tail_start));
}

std::string in_quotes(std::string_view text) {
  constexpr size_t longest = 200;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)), text.size() > longest ? "..." : "");
}

std::string human_bytes(double bytes) {
  constexpr std::string_view units = "BKMGTPE";
  size_t unit = 0;
  while (bytes >= 1024 && unit + 1 < units.size()) {
    bytes /= 1024;
    ++unit;
  }
  // Three significant digits would print 1000 to 1023 with an exponent.
  if (bytes >= 100) return fmt::format("{:.0f}{}", bytes, units[unit]);
  return fmt::format("{:.3g}{}", bytes, units[unit]);
}

std::optional<bool> parse_boolean(std::string_view text) {
  if (text == "1" || same_ignoring_case(text, "true")) return true;
  if (text == "0" || same_ignoring_case(text, "false")) return false;
  return std::nullopt;
}

}  // namespace besd
