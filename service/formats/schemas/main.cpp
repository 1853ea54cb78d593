// bes-validator checks the XML on its standard input against the schemas, for bes. The validator is a program
// of its own, since Xerces and the libraries that Xerces needs would slow every start of bes.
#include <iostream>

#include <unistd.h>

#include "common/files.h"
#include "common/json.h"
#include "service/formats/schemas/schema.h"

int main(int argc, char** argv) {
  if (argc > 1) {
    const std::string_view option = argv[1];
    std::cout
        << (option == "--version"
                ? "bes-validator " BESD_VERSION "\n"
                : "Checks XML against the service's schemas. bes starts it.\nUsage: bes-validator <FILE\n");
    return option == "--version" || option == "--help" ? 0 : 2;
  }
  besd::Json errors = besd::Json::array();
  for (const besd::SchemaError& error : besd::validate_against_schemas(besd::read_all(STDIN_FILENO)))
    errors.push_back({{"line", error.line}, {"message", error.message}});
  std::cout << besd::json_text(errors) << '\n';
  return 0;
}
