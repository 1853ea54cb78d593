// A hostlist gives node names in the short form that Slurm and pdsh use, such as "a,n[01-04,07]".
#pragma once

#include "common/text.h"

namespace besd {

constexpr size_t most_hostlist_names = 200'000;

// Keeps each number's width. Throws if the list is malformed or has more than `most` names.
Strings expand_hostlist(std::string_view list, size_t most = most_hostlist_names);
// Expanding the result gives the same set of names.
std::string compress_hostlist(const Strings& names);

}  // namespace besd
