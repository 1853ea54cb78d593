// nlohmann-json, with std::optional as null.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "common/tables.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

// Converts a structure to and from JSON. A member that is left out of the list does not compile.
#define BESD_JSON_MEMBERS(Type, ...)                                                  \
  static_assert(besd::member_count<Type>() == besd::comma_count(#__VA_ARGS__) + 1,    \
                "list every member of " #Type ", or the new one is lost on the way"); \
  NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Type, __VA_ARGS__)

namespace besd {

using Json = nlohmann::json;

// Unknown is absent: an empty optional writes no field.
template <class T>
void put(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

std::string json_text(const Json& value, int indent = -1);

// Call this and not Json::parse, which costs each file that uses it seconds of compiling.
Json parse_json(std::string_view text);

// For input from others. Gives a discarded value if the input is malformed, or nests deeper than any message
// of ours.
Json parse_shallow(std::string_view bytes, Json::input_format_t format = Json::input_format_t::json);

// Reads a long text without building a tree. `take` gets each number, string and flag, and a null where an
// object begins. The path has the names of the members that lead there; a list adds no name.
using TakeJsonValue = std::function<void(const std::vector<std::string>& path, const Json& value)>;
void walk_json(std::string_view text, const TakeJsonValue& take);

// As strict as parse_shallow, and no member may come twice. Throws with the cause.
Json parse_request_object(std::string_view text);

// CBOR, unlike JSON text, keeps strings that are not UTF-8.
std::string pack(const Json& value);
Json unpack(std::string_view bytes);

}  // namespace besd
