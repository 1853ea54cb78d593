// Ctrl-C and SIGTERM. The first signal is only noted, so that a command can tidy up. A second signal ends
// this program.
#pragma once

#include <exception>

namespace besd {

// Not a runtime_error, so that the exception passes the handlers that go on with the next file.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

void catch_next_interrupt();
bool is_interrupt_pending();
// Reports each interrupt only once.
bool take_interrupt();
void throw_if_interrupted();

}  // namespace besd
