// A hostlist gives node names in the short form that Slurm and pdsh use, such as "a,n[01-04,07]".
#pragma once

#include "common/text.h"

namespace besd {

constexpr size_t most_hostlist_names = 200'000;

// Keeps each number's width. Throws if the list is malformed or has more than `most` names.
Strings expand_hostlist(std::string_view list, size_t most = most_hostlist_names);
// Slurm 22.05 cannot read a name that goes on after its last bracket, such as "a[1-2]b".
enum class Brackets { anywhere, only_at_the_end };
// Expanding the result gives the same set of names.
std::string compress_hostlist(const Strings& names, Brackets brackets = Brackets::anywhere);

}  // namespace besd
