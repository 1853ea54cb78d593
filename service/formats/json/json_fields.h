// The kinds of value that a request's field may have. Each reader throws std::runtime_error if a value is of
// another kind, and each schema says the same for the OpenAPI document.
#pragma once

#include "common/json.h"
#include "common/text.h"

namespace besd {

// Text that XML can carry as it is, and not empty.
std::string plain_text_in(const Json& value);
// As plain_text_in(), or a whole number as text.
std::string text_or_number_in(const Json& value);
// Any text.
std::string text_in(const Json& value);
bool flag_in(const Json& value);
unsigned count_in(const Json& value);
Strings list_in(const Json& value, std::string (*read_item)(const Json&));
// One item may stand for a list of one.
Strings one_or_list_in(const Json& value, std::string (*read_item)(const Json&));

Json schema_of_type(const char* type);
Json text_or_number_schema();
Json count_schema();
Json list_schema(const Json& item);
Json one_or_list_schema(const Json& item);

// Throws a Refusal that names the first field which is not in `known`.
void refuse_unknown_fields(const Json& object, const Strings& known);
// Calls `read` with the field's value, unless the value is absent or null. An error from `read` becomes a
// Refusal that names the field.
void read_field(const Json& object, const std::string& name, const std::function<void(const Json&)>& read);

}  // namespace besd
