// Appends a JSON object to a text, one member at a time. Long lists are written so, since building the
// library's tree for each item would take most of an answer's time.
#pragma once

#include <algorithm>

#include "common/clock.h"
#include "common/json.h"
#include "common/text.h"

namespace besd {

inline void append_json(std::string& text, const std::string& value) {
  const bool needs_escapes =
      !is_plain_ascii(value) || std::ranges::any_of(value, [](char c) { return c == '"' || c == '\\'; });
  if (needs_escapes) {
    text += json_text(value);
  } else {
    append_all(text, "\"", value, "\"");
  }
}
inline void append_json(std::string& text, bool value) { text += value ? "true" : "false"; }
void append_json(std::string& text, std::integral auto value) { append_number(text, value); }
inline void append_json(std::string& text, Time value) {
  text += '"';
  append_time(text, value);
  text += '"';
}
// A whole number keeps its point, so that a reader takes every value of the member for the same type.
inline void append_json(std::string& text, double value) {
  const size_t start = text.size();
  append_number(text, value);
  if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
}

// The object is closed when the writer is destroyed.
class ObjectWriter {
 public:
  explicit ObjectWriter(std::string& text) : text_(text) { text_ += '{'; }
  ObjectWriter(const ObjectWriter&) = delete;
  ~ObjectWriter() { text_ += '}'; }

  // The caller appends the member's value to the text.
  std::string& key(std::string_view name) {
    if (text_.back() != '{') text_ += ',';
    append_all(text_, "\"", name, "\":");
    return text_;
  }

  template <class Value>
  void add(std::string_view name, const Value& value) {
    append_json(key(name), value);
  }
  // An unknown value writes no member.
  template <class Value>
  void add(std::string_view name, const std::optional<Value>& value) {
    if (value) add(name, *value);
  }

  template <class Value>
  void add_values(std::string_view name, const std::vector<Value>& values) {
    add_list(name, values, [this](const Value& value) { append_json(text_, value); });
  }
  // `fill` is given a writer and an item.
  template <class Item, class Fill>
  void add_objects(std::string_view name, const std::vector<Item>& items, const Fill& fill) {
    add_list(name, items, [&](const Item& item) {
      ObjectWriter object(text_);
      fill(object, item);
    });
  }

 private:
  template <class Item, class Append>
  void add_list(std::string_view name, const std::vector<Item>& items, const Append& append) {
    key(name) += '[';
    for (const Item& item : items) {
      if (text_.back() != '[') text_ += ',';
      append(item);
    }
    text_ += ']';
  }

  std::string& text_;
};

}  // namespace besd
