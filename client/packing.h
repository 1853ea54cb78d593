// Packs and compresses what is to be sent, through libarchive.
#pragma once

#include "common/files.h"

namespace besd {

// A tar archive of the files' contents, under numbers for names.
void pack_contents(int archive, const std::vector<Path>& files);
// With gzip.
void write_compressed(int file, std::string_view text);

}  // namespace besd
