// One device goes by several names: a person asks for "a100", a probe finds "a100", and a scheduler that
// detects its GPUs calls the device "nvidia_a100-sxm4-40gb".
#pragma once

#include <algorithm>

#include "dynattrs/model/node.h"

namespace besd {

// Whether every word of `name` is a word of `model`. A slice of a GPU is never meant by the whole's name.
bool names_model(std::string_view name, std::string_view model);

// Among a probe's entries, the entry for a resource that the scheduler lists. Null unless there is no doubt.
template <class Listed, class Probed>
const Probed* probed_entry_for(const Listed& resource, const std::vector<Listed>& listed,
                               const std::vector<Probed>& probed) {
  const auto may_be_same = [](const Listed& one, const Probed& other) {
    if (one.kind != other.kind) return false;
    return names_model(one.model, other.model) || names_model(other.model, one.model);
  };
  std::vector<const Probed*> of_its_kind;
  std::vector<const Probed*> candidates;
  for (const Probed& entry : probed) {
    if (entry.kind != resource.kind) continue;
    if (same_ignoring_case(entry.model, resource.model)) return &entry;
    of_its_kind.push_back(&entry);
    if (may_be_same(resource, entry)) candidates.push_back(&entry);
  }
  // With one model on each side, the names do not matter.
  if (of_its_kind.size() == 1 && std::ranges::count(listed, resource.kind, &Listed::kind) == 1)
    return of_its_kind.front();
  if (candidates.size() != 1) return nullptr;
  const auto claims_it = [&](const Listed& rival) { return may_be_same(rival, *candidates.front()); };
  return std::ranges::count_if(listed, claims_it) == 1 ? candidates.front() : nullptr;
}

}  // namespace besd
