#include "client/schema_check.h"

#include "common/failure.h"
#include "common/json.h"
#include "common/process.h"

namespace besd {

std::vector<SchemaError> schema_errors_in(const std::string& xml) {
  const CommandResult result = run_command({{sibling_program("bes-validator")}, current_environment(), xml});
  if (result.status != 0) fail("bes-validator failed: {}", trim(result.errors));
  std::vector<SchemaError> errors;
  for (const Json& error : parse_json(result.output))
    errors.push_back({error.at("line"), error.at("message")});
  return errors;
}

}  // namespace besd
