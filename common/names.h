// An enumeration gets its wire names by specialising names_of, with the names in the values' order.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "common/text.h"

namespace besd {

template <class Enum>
inline constexpr std::array<std::string_view, 0> names_of{};

template <class Enum>
std::string name_of(Enum value) {
  return std::string(names_of<Enum>.at(static_cast<size_t>(value)));
}

// Ignores letter case.
template <class Enum>
std::optional<Enum> from_name(std::string_view name) {
  for (size_t i = 0; i < names_of<Enum>.size(); ++i) {
    if (same_ignoring_case(names_of<Enum>[i], name)) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <class Enum>
std::string all_names() {
  return join(Strings(names_of<Enum>.begin(), names_of<Enum>.end()), ", ");
}

}  // namespace besd
