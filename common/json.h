// nlohmann-json, with std::optional as null.
#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace besd {

using Json = nlohmann::json;

// Unknown is absent: an empty optional writes no field.
template <class T>
void put(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// For input from others. It stops past a nesting that no message of ours has, and then gives a
// discarded value. The library's own callback could do this, but takes quadratic time.
inline Json parse_shallow(std::string_view bytes, Json::input_format_t format = Json::input_format_t::json) {
  struct Builder : nlohmann::detail::json_sax_dom_parser<Json> {
    using json_sax_dom_parser::json_sax_dom_parser;
    bool start_object(size_t size) { return --levels_left > 0 && json_sax_dom_parser::start_object(size); }
    bool start_array(size_t size) { return --levels_left > 0 && json_sax_dom_parser::start_array(size); }
    bool end_object() { return ++levels_left > 0 && json_sax_dom_parser::end_object(); }
    bool end_array() { return ++levels_left > 0 && json_sax_dom_parser::end_array(); }
    int levels_left = 16;
  };
  Json value;
  Builder builder(value, false);
  return Json::sax_parse(bytes, &builder, format) ? std::move(value) : Json(Json::value_t::discarded);
}

// CBOR, unlike JSON text, keeps strings that are not UTF-8.
inline std::string pack(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

}  // namespace besd
