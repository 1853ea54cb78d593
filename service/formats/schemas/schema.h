// This function validates XML strictly against the schemas in xsd/, through Xerces-C. Any thread may call the
// function.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace besd {

struct SchemaError {
  long line = 0;
  std::string message;
};

// For text that XmlDocument has accepted. Empty if the XML is valid.
std::vector<SchemaError> validate_against_schemas(std::string_view xml);

}  // namespace besd
