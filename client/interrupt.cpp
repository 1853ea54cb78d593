#include "client/interrupt.h"

#include <csignal>

namespace besd {

namespace {

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

void catch_next_interrupt() {
  struct sigaction once{};
  once.sa_handler = [](int /*signal*/) { interrupted = 1; };
  once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &once, nullptr);
  sigaction(SIGTERM, &once, nullptr);
}

bool is_interrupt_pending() { return interrupted != 0; }

bool take_interrupt() {
  if (interrupted == 0) return false;
  interrupted = 0;
  return true;
}

void throw_if_interrupted() {
  if (take_interrupt()) throw Interrupted();
}

}  // namespace besd
