#pragma once

#include <map>
#include <string_view>

namespace besd {

// The WSDL, the schemas and the status page, by their path in the source tree.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace besd
