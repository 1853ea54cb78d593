// A file that is written under a temporary name, beside the file's final place. Whatever is in that place
// stays untouched until the whole new file replaces it, in one step.
#pragma once

#include "common/files.h"

namespace besd {

class Draft {
 public:
  // What becomes of a link in the draft's place.
  enum class AtLink { follow, replace };

  // The same place and writer always give the same draft, with whatever the draft already holds. If links are
  // followed, the constructor throws at once where put_in_place() would.
  Draft(const Path& place, std::string_view writer, AtLink at_link = AtLink::follow);
  Draft(const Draft&) = delete;
  // Removes the draft, unless it was put in place or is to be kept.
  ~Draft();

  int descriptor() const { return file_.get(); }
  const Path& path() const { return path_; }
  off_t size() const;
  void write_at(off_t offset, std::string_view data) const;
  void truncate(off_t size) const;

  // For the next piece.
  void keep() { is_kept_ = true; }
  // Throws unless the place is free, or holds a link or a regular file that may be written.
  void put_in_place();
  // The same, but the new name may not outlast a crash until the caller has synced the folder.
  void rename_into_place();

  static Path path_for(const Path& place, std::string_view writer, AtLink at_link = AtLink::follow);
  static bool is_draft(const Path& file);

 private:
  void require_replaceable() const;

  Path place_;
  Path path_;
  Descriptor file_;
  bool is_kept_ = false;
};

// Where the path leads, even if the last link points to a file that does not exist yet.
Path with_links_followed(const Path& path);

}  // namespace besd
