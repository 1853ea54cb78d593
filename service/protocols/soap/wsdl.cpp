#include "generated/embedded.h"
#include "service/formats/xml/document.h"
#include "service/protocols/soap/endpoint.h"

namespace besd {

namespace {

std::string without_locations(std::string_view schema) {
  std::string text;
  for (const auto part : split(schema.substr(schema.find("<xsd:schema")), " schemaLocation=\""))
    text += text.empty() ? part : part.substr(part.find('"') + 1);
  return text;
}

std::string with_schemas_inside(std::string_view wsdl) {
  const size_t start = wsdl.find("<xsd:schema");
  const size_t end = wsdl.find("</wsdl:types>");
  std::string schemas;
  for (const auto part : split(wsdl.substr(start, end - start), "schemaLocation=\"../")) {
    if (part.starts_with("xsd/"))
      schemas += without_locations(embedded_files().at(part.substr(0, part.find('"'))));
  }
  return fmt::format("{}{}{}", wsdl.substr(0, start), schemas, wsdl.substr(end));
}

}  // namespace

std::string served_wsdl(const std::string& address) {
  static const std::string whole = with_schemas_inside(embedded_files().at("wsdl/besd.wsdl"));
  std::string wsdl = replace_all(whole, "https://127.0.0.1:8443/bes", xml_escaped(address));
  if (!is_legacy_address(address)) return wsdl;
  return replace_all(replace_all(wsdl, "name=\"Terminated\"", "name=\"Cancelled\""),
                     "UnknownActivityIdentifierFault", "InvalidActivityIdentifierFault");
}

}  // namespace besd
