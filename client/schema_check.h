// Strict validation, which bes-validator does for bes.
#pragma once

#include "service/formats/schemas/schema.h"

namespace besd {

// For text that XmlDocument has accepted. Empty if the XML is valid.
std::vector<SchemaError> schema_errors_in(const std::string& xml);

}  // namespace besd
