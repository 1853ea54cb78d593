// Keeps the serialised form of list items until they change, since writing them is most of a
// listing's cost. Its size is fixed: an item simply replaces whichever had its slot.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dynattrs/model/node.h"

namespace besd {

struct Fragment {
  std::string text;
  bool is_as_stamped = true;  // False if the item has changed since its stamp was read.
};

class FragmentCache {
 public:
  // A stamp stands for one content for ever. With none, the item is made and not kept.
  template <class Make>
  void append(size_t place, MaybeCount stamp, std::string& body, Make make) {
    Slot& slot = slots_[place % slots_.size()];
    if (const std::lock_guard lock(mutex_); stamp && slot.stamp == stamp) {
      body += slot.text;
      return;
    }
    const auto [text, is_as_stamped] = make();
    body += text;
    if (!stamp || !is_as_stamped || text.size() > longest_kept) return;
    const std::lock_guard lock(mutex_);
    slot.stamp = stamp;
    slot.text = text;
  }

 private:
  static constexpr size_t longest_kept = 3000;
  struct Slot {
    MaybeCount stamp;
    std::string text;
  };
  std::mutex mutex_;  // Guards what the slots hold.
  std::vector<Slot> slots_{16384};
};

}  // namespace besd
