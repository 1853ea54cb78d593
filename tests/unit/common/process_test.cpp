#include "common/process.h"

#include "tests/unit/support/unit.h"

TEST(a_command_gives_its_output_and_is_killed_at_its_deadline) {
  const CommandResult result = run_command({{"/bin/sh", "-c", "cat; echo said >&2; exit 3"}, {}, "given"});
  CHECK(result.status == 3 && result.output == "given" && result.errors == "said\n");
  const CommandResult hung = run_command({.arguments = {"/bin/sleep", "600"}, .deadline = 1ms});
  CHECK(hung.status == -1);
  CHECK_HAS(hung.errors, "timed out");
}
