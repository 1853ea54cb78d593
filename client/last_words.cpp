#include "client/last_words.h"

#include <array>
#include <optional>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/files.h"
#include "common/text.h"

namespace besd {

namespace {

// A child that reads lines until its parent has gone, and then prints the last line.
class Witness {
 public:
  Witness() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    const Descriptor from_parent(ends[0]);
    to_child_ = Descriptor(ends[1]);
    child_ = checked(fork(), "cannot start a process");
    if (child_ != 0) return;
    // A signal to the parent's process group must not end the child.
    setsid();
    to_child_.close();
    const std::string all = read_all(from_parent.get());
    const auto told = split(all, "\n");
    const std::string last(told.size() > 1 ? told[told.size() - 2] : "");
    if (!last.empty()) dprintf(STDERR_FILENO, "bes: %s\n", last.c_str());
    _exit(0);
  }
  Witness(const Witness&) = delete;

  ~Witness() {
    to_child_.close();
    waitpid(child_, nullptr, 0);
  }

  void tell(std::string_view words) const { write_all(to_child_.get(), printable(words) + "\n"); }

 private:
  Descriptor to_child_;
  pid_t child_ = 0;
};

std::optional<Witness> witness;

}  // namespace

void set_last_words(std::string_view words) {
  if (!witness) witness.emplace();
  witness->tell(words);
}

void clear_last_words() {
  if (witness) witness->tell("");
}

}  // namespace besd
