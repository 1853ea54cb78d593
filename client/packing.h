// Packs local files into a tar archive, through libarchive.
#pragma once

#include "common/files.h"
#include "common/text.h"

namespace besd {

// The members lie under `base`, and keep their names, modes and times. A folder's contents are not packed
// with the folder. Unless links are followed, a link is packed as a link.
void pack_archive(int archive, const Path& base, const Strings& members, bool follows_links);

}  // namespace besd
