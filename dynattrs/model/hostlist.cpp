#include "dynattrs/model/hostlist.h"

#include <algorithm>
#include <cstdint>
#include <map>

#include "common/failure.h"

namespace besd {

namespace {

constexpr size_t longest_name = 255;
constexpr size_t most_digits = 18;

// The numbers that "01-04,07" stands for.
Strings expand_numbers(std::string_view ranges, size_t most) {
  Strings numbers;
  for (const auto range : split(ranges, ",")) {
    const auto ends = split(range, "-");
    const std::string_view first_text = trim(ends.front());
    const auto first = parse_number<std::uint64_t>(first_text);
    const auto last = parse_number<std::uint64_t>(trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *last < *first || first_text.size() > most_digits) {
      fail("{} is not a number or a rising range", in_quotes(range));
    }
    if (*last - *first >= most - numbers.size())
      fail("the hostlist has too many names (the limit is {})", most_hostlist_names);
    for (std::uint64_t n = *first; n <= *last; ++n)
      numbers.push_back(fmt::format("{:0{}}", n, first_text.size()));
  }
  return numbers;
}

// Takes one bracket, or the plain text before the next bracket, off the item. Gives the texts that the
// segment stands for.
Strings take_segment(std::string_view& item, size_t most) {
  if (item.starts_with('[')) {
    const size_t close = item.find(']');
    const std::string_view ranges = item.substr(1, close - 1);
    item.remove_prefix(close + 1);
    return expand_numbers(ranges, most);
  }
  const std::string_view text = item.substr(0, item.find('['));
  item.remove_prefix(text.size());
  return {std::string(text)};
}

// One item, such as "r[1-2]n[01-04]".
Strings expand_item(std::string_view item, size_t most) {
  Strings names{""};
  while (!item.empty()) {
    const Strings parts = take_segment(item, most / names.size());
    if (names.back().size() + parts.back().size() > longest_name)
      fail("a name in the hostlist is longer than {} bytes", longest_name);
    Strings longer;
    for (const auto& name : names) {
      for (const auto& part : parts) longer.push_back(name + part);
    }
    names = std::move(longer);
  }
  return names;
}

// The index of the last number in the run that counts up from numbers[first], padded to the same width.
size_t last_of_run(const std::vector<std::string_view>& numbers, size_t first) {
  const size_t width = numbers[first].size();
  std::uint64_t value = parse_number<std::uint64_t>(numbers[first]).value_or(0);
  size_t last = first;
  while (last + 1 < numbers.size()) {
    ++value;
    const std::string_view next = numbers[last + 1];
    const bool is_padded_alike = next.size() == width || (next.size() > width && next.front() != '0');
    if (!is_padded_alike || parse_number<std::uint64_t>(next) != value) break;
    ++last;
  }
  return last;
}

std::string compress_numbers(std::vector<std::string_view>& numbers) {
  std::ranges::sort(numbers, {}, [](std::string_view digits) { return std::pair(digits.size(), digits); });
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  if (numbers.size() == 1) return std::string(numbers[0]);
  Strings ranges;
  size_t first = 0;
  while (first < numbers.size()) {
    const size_t last = last_of_run(numbers, first);
    if (first == last) {
      ranges.emplace_back(numbers[first]);
    } else {
      ranges.push_back(fmt::format("{}-{}", numbers[first], numbers[last]));
    }
    first = last + 1;
  }
  return "[" + join(ranges, ",") + "]";
}

// Where the digits that end the text begin.
size_t start_of_last_number(std::string_view text) {
  const size_t before = text.find_last_not_of("0123456789");
  return before == std::string_view::npos ? 0 : before + 1;
}

}  // namespace

Strings expand_hostlist(std::string_view list, size_t most) {
  Strings names;
  const auto add_item = [&](std::string_view item) {
    if (item.empty()) return;
    if (names.size() >= most) fail("the hostlist has too many names (the limit is {})", most_hostlist_names);
    Strings expanded = expand_item(item, most - names.size());
    std::ranges::move(expanded, std::back_inserter(names));
  };
  const auto refuse_brackets = [&] { fail("the brackets in {} do not pair up", in_quotes(list)); };

  constexpr std::string_view separators = ", \t\r\n";
  bool in_brackets = false;
  size_t item_start = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '[') {
      if (in_brackets) refuse_brackets();
      in_brackets = true;
    } else if (list[i] == ']') {
      if (!in_brackets) refuse_brackets();
      in_brackets = false;
    } else if (!in_brackets && separators.find(list[i]) != std::string_view::npos) {
      add_item(list.substr(item_start, i - item_start));
      item_start = i + 1;
    }
  }
  if (in_brackets) refuse_brackets();
  add_item(list.substr(item_start));
  return names;
}

std::string compress_hostlist(const Strings& names, Brackets brackets) {
  // Names that differ only in their last number, by what stands before and after the number.
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::string_view>> families;
  Strings items;
  for (const std::string_view name : names) {
    const size_t last_digit = name.find_last_of("0123456789");
    if (last_digit == std::string_view::npos) {
      items.emplace_back(name);
      continue;
    }
    const size_t end = last_digit + 1;
    const size_t start = start_of_last_number(name.substr(0, end));
    const std::string_view prefix = name.substr(0, start);
    const std::string_view number = name.substr(start, end - start);
    const std::string_view suffix = name.substr(end);
    if (number.size() > most_digits || (brackets == Brackets::only_at_the_end && !suffix.empty())) {
      items.emplace_back(name);
    } else {
      families[{prefix, suffix}].push_back(number);
    }
  }
  for (auto& [around, numbers] : families)
    items.push_back(fmt::format("{}{}{}", around.first, compress_numbers(numbers), around.second));
  std::ranges::sort(items);
  return join(items, ",");
}

}  // namespace besd
