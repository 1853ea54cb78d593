#include "service/protocols/auth/grid_map.h"

#include <algorithm>

#include "common/failure.h"
#include "service/model/activity/subject.h"

namespace besd {

namespace {

// Where the quotation that opens the line is closed. OpenSSL's own spelling has quotation marks inside,
// each pair opening after an '='.
size_t closing_quotation_mark(std::string_view line) {
  bool in_inner_pair = false;
  for (size_t i = 1; i < line.size(); ++i) {
    if (line[i] != '"' || line[i - 1] == '\\') continue;
    if (in_inner_pair) {
      in_inner_pair = false;
    } else if (trim(line.substr(0, i)).ends_with('=')) {
      in_inner_pair = true;
    } else {
      return i;
    }
  }
  fail("the quotation mark is not closed");
}

// The subject, and what follows the subject. Escapes are left for Subject::parse.
std::pair<std::string, std::string_view> split_entry(std::string_view line) {
  if (!line.starts_with('"')) {
    const size_t end = std::min(line.find_first_of(" \t"), line.size());
    return {std::string(line.substr(0, end)), line.substr(end)};
  }
  const size_t end = closing_quotation_mark(line);
  return {std::string(line.substr(1, end - 1)), line.substr(end + 1)};
}

// A name with a space stands in quotation marks, or the name could be the rest of an unquoted subject.
std::string read_account(std::string_view text) {
  const bool is_quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  const std::string_view account = is_quoted ? text.substr(1, text.size() - 2) : text;
  if (account.starts_with('.')) fail("pool accounts such as {} are not supported", in_quotes(account));
  if (!is_account_name(account) || (!is_quoted && contains(account, " "))) {
    fail("{} is not an account name; put the subject in quotation marks, and commas between accounts",
         in_quotes(account));
  }
  return std::string(account);
}

void read_entry(std::string_view line, GridMap& map) {
  const auto [spelling, rest] = split_entry(line);
  if (clean_text(spelling) != spelling)
    fail("the subject is not UTF-8; save the file as UTF-8, or write the bytes like \\xC3\\xB8");
  const std::string subject = Subject::parse(spelling).text();
  Strings named;
  for (const auto item : words(trim(rest.substr(0, rest.find('#'))), ","))
    named.push_back(read_account(trim(item)));
  if (named.empty()) fail("no account follows the subject");
  // Only a line that is good throughout adds anything.
  Strings& accounts = map[subject];
  for (const auto& account : named) {
    if (!contains(accounts, account)) accounts.push_back(account);
  }
}

}  // namespace

bool is_account_name(std::string_view name) {
  if (name.empty() || name.size() > 128 || name[0] == '-' || trim(name) != name) return false;
  const auto allowed = [](unsigned char c) {
    constexpr std::string_view punctuation = "._-@\\+^$' ";
    return c >= 0x80 || std::isalnum(c) != 0 ||
           punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  };
  return std::ranges::all_of(name, allowed) && printable(name) == name;
}

MapFile parse_grid_map(std::string_view text, const std::string& file_name) {
  constexpr size_t most_problems = 50;
  const bool is_wide = text.substr(0, 4).find('\0') != std::string_view::npos;
  if (is_wide) fail("{}:1: it holds zero bytes; save the file as UTF-8", file_name);
  MapFile file;
  int number = 0;
  for (const auto raw : lines(text)) {
    ++number;
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#')) continue;
    try {
      read_entry(line, file.map);
    } catch (const std::runtime_error& error) {
      if (file.problems.size() < most_problems)
        file.problems.push_back(fmt::format("{}:{}: {}", file_name, number, error.what()));
    }
  }
  return file;
}

}  // namespace besd
