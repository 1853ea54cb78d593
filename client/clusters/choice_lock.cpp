#include "client/clusters/choice_lock.h"

#include <array>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/digest_cache.h"
#include "client/interrupt.h"
#include "common/bytes.h"
#include "common/clock.h"

namespace besd {

ChoiceLock::ChoiceLock() {
  const Path folder = own_cache_folder();
  if (folder.empty()) return;
  try {
    make_folder(folder);
    file_ = open_file(folder / "choosing", O_RDWR | O_CREAT);
  } catch (const std::system_error&) {
    return;  // Commands that run at the same moment may then make the same choice.
  }
  seen_ = last_choice();
}

std::string ChoiceLock::last_choice() const {
  std::array<char, 64> mark{};
  return {mark.data(),
          static_cast<size_t>(std::max<ssize_t>(0, pread(file_.get(), mark.data(), mark.size(), 0)))};
}

bool ChoiceLock::take() {
  // The holder may be stopped, or wait for a slow cluster.
  constexpr Duration holder_awaited_for = 5s;
  if (!file_ || is_held_) return false;
  std::string mark = last_choice();
  SteadyTime give_up = steady_now() + holder_awaited_for;
  while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && steady_now() < give_up) {
    throw_if_interrupted();
    std::this_thread::sleep_for(10ms);
    if (last_choice() == mark) continue;
    mark = last_choice();
    give_up = steady_now() + holder_awaited_for;
  }
  is_held_ = true;
  return last_choice() != seen_;
}

void ChoiceLock::release() {
  if (!std::exchange(is_held_, false)) return;
  const std::string mark = random_hex();
  if (pwrite(file_.get(), mark.data(), mark.size(), 0) == std::ssize(mark)) seen_ = mark;
  flock(file_.get(), LOCK_UN);
}

}  // namespace besd
