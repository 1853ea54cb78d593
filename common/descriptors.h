// Keeps a process's descriptors from the program that it is about to become. bes-launcher links no library of
// ours, so the code is all here.
#pragma once

#include <array>
#include <charconv>
#include <cstring>

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace besd {

// Says whether every descriptor from `first` on is now closed. It allocates nothing, so the child of a vfork
// may call it.
inline bool close_descriptors_from(int first) {
  constexpr long close_range_call = 436;  // Linux 5.9. Older headers lack the number.
  if (syscall(close_range_call, first, ~0U, 0) == 0) return true;

  const int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (listing < 0) return false;
  alignas(dirent64) std::array<char, 4096> entries;
  long size = 0;
  while ((size = syscall(SYS_getdents64, listing, entries.data(), entries.size())) > 0) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      offset += entry->d_reclen;
      int number = -1;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), number);
      if (number >= first && number != listing) close(number);
    }
  }
  close(listing);
  return size == 0;
}

}  // namespace besd
