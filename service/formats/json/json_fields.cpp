#include "service/formats/json/json_fields.h"

#include <cmath>

#include "common/failure.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

constexpr unsigned largest_count = 10'000'000;

}  // namespace

std::string text_in(const Json& value) {
  if (!value.is_string()) fail("it must be a string, not {}", value.type_name());
  return value.get<std::string>();
}

std::string plain_text_in(const Json& value) {
  std::string text = text_in(value);
  if (trim(text).empty()) fail("it is empty; leave it out");
  if (clean_text(text) != text) fail("it holds a control character");
  return text;
}

std::string text_or_number_in(const Json& value) {
  if (value.is_number_unsigned()) return json_text(value);
  if (!value.is_string()) fail("it must be a string, or a whole number of 0 or more");
  return plain_text_in(value);
}

bool flag_in(const Json& value) {
  if (!value.is_boolean()) fail("it must be true or false, not {}", value.type_name());
  return value.get<bool>();
}

unsigned count_in(const Json& value) {
  const double number = value.is_number() ? value.get<double>() : 0;
  if (number < 1 || number > largest_count || number != std::floor(number))
    fail("it must be a whole number from 1 to {}", largest_count);
  return static_cast<unsigned>(number);
}

Strings list_in(const Json& value, std::string (*read_item)(const Json&)) {
  if (!value.is_array()) fail("it must be an array, not {}", value.type_name());
  Strings items;
  for (const Json& item : value) {
    try {
      items.push_back(read_item(item));
    } catch (const std::runtime_error& error) {
      fail("item {}: {}", items.size() + 1, error.what());
    }
  }
  return items;
}

Strings one_or_list_in(const Json& value, std::string (*read_item)(const Json&)) {
  return value.is_array() ? list_in(value, read_item) : Strings{read_item(value)};
}

Json schema_of_type(const char* type) { return {{"type", type}}; }

Json text_or_number_schema() { return {{"oneOf", {schema_of_type("string"), schema_of_type("integer")}}}; }

Json count_schema() { return {{"type", "integer"}, {"minimum", 1}, {"maximum", largest_count}}; }

Json list_schema(const Json& item) { return {{"type", "array"}, {"items", item}}; }

Json one_or_list_schema(const Json& item) { return {{"oneOf", {list_schema(item), item}}}; }

void refuse_unknown_fields(const Json& object, const Strings& known) {
  for (const auto& [name, value] : object.items()) {
    if (contains(known, name)) continue;
    const std::string choice =
        known.empty() ? "this route takes none" : "the fields are: " + join(known, ", ");
    refuse(Refusal::unsupported, "unknown field {}; {}", in_quotes(name), choice);
  }
}

void read_field(const Json& object, const std::string& name, const std::function<void(const Json&)>& read) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return;
  try {
    read(*found);
  } catch (const std::runtime_error& error) {
    refuse_value(name, error.what());
  }
}

}  // namespace besd
