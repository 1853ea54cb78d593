// The authorities that this machine trusts, for a libcurl that was built on another.
#pragma once

#include "common/files.h"

namespace besd {

// The machine's file of trusted authorities, or empty if it has none.
Path host_authorities_file();

}  // namespace besd
