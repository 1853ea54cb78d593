// For tables that have one row for each member of a structure. Such a table counts the members at compile
// time, so that a new member cannot be left out.
#pragma once

#include <algorithm>
#include <string_view>
#include <tuple>

namespace besd {

// Stands for a value of any type. No AnyValue is ever made.
struct AnyValue {
  template <class T>
  operator T() const;
};

// How many members a plain structure has: the most values that the structure can be initialised with.
template <class Struct, class... Values>
constexpr size_t member_count() {
  if constexpr (requires { Struct{Values{}..., AnyValue{}}; }) {
    return member_count<Struct, Values..., AnyValue>();
  } else {
    return sizeof...(Values);
  }
}

constexpr size_t comma_count(std::string_view text) { return std::ranges::count(text, ','); }

// A table is a tuple where its rows are about members of different types.
template <class... Rows, class Visit>
constexpr void for_each_row(const std::tuple<Rows...>& table, Visit visit) {
  std::apply([&](const Rows&... rows) { (visit(rows), ...); }, table);
}

template <class... Rows>
constexpr size_t row_count(const std::tuple<Rows...>& /*table*/) {
  return sizeof...(Rows);
}

}  // namespace besd
