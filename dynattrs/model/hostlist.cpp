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

// One item, such as "r[1-2]n[01-04]".
Strings expand_item(std::string_view item, size_t most) {
  Strings names{""};
  while (!item.empty()) {
    const size_t end = item[0] == '[' ? item.find(']') : std::min(item.find('['), item.size());
    const Strings parts = item[0] == '[' ? expand_numbers(item.substr(1, end - 1), most / names.size())
                                         : Strings{std::string(item.substr(0, end))};
    item.remove_prefix(item[0] == '[' ? end + 1 : end);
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

std::string compress_numbers(std::vector<std::string_view>& numbers) {
  std::ranges::sort(numbers, {}, [](std::string_view digits) { return std::pair(digits.size(), digits); });
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  if (numbers.size() == 1) return std::string(numbers[0]);
  Strings ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    std::uint64_t value = parse_number<std::uint64_t>(numbers[first]).value_or(0);
    while (last + 1 < numbers.size() &&
           numbers[last + 1] == fmt::format("{:0{}}", ++value, numbers[first].size()))
      ++last;
    ranges.push_back(first == last ? std::string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return "[" + join(ranges, ",") + "]";
}

}  // namespace

Strings expand_hostlist(std::string_view list, size_t most) {
  Strings names;
  bool inside = false;
  size_t start = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    const char c = i < list.size() ? list[i] : ',';
    if ((c == '[' && inside) || (c == ']' && !inside) || (i == list.size() && inside)) {
      fail("the brackets in {} do not pair up", in_quotes(list));
    }
    if (c == '[' || c == ']') inside = !inside;
    if (inside || !contains(", \t\r\n", std::string_view(&c, 1))) continue;
    if (i > start) {
      if (names.size() >= most)
        fail("the hostlist has too many names (the limit is {})", most_hostlist_names);
      std::ranges::move(expand_item(list.substr(start, i - start), most - names.size()),
                        std::back_inserter(names));
    }
    start = i + 1;
  }
  return names;
}

std::string compress_hostlist(const Strings& names) {
  // Names that differ only in their last number, by what stands before and after it.
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::string_view>> families;
  Strings items;
  for (const std::string_view name : names) {
    const size_t end = name.find_last_of("0123456789") + 1;
    const size_t start = end == 0 ? 0 : name.find_last_not_of("0123456789", end - 1) + 1;
    if (end == 0 || end - start > most_digits) {
      items.emplace_back(name);
    } else {
      families[{name.substr(0, start), name.substr(end)}].push_back(name.substr(start, end - start));
    }
  }
  for (auto& [around, numbers] : families)
    items.push_back(fmt::format("{}{}{}", around.first, compress_numbers(numbers), around.second));
  std::ranges::sort(items);
  return join(items, ",");
}

}  // namespace besd
