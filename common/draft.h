// A file that is written under a temporary name, beside the place that it is meant for. Whatever is in that
// place stays untouched until the whole new file replaces it, in one step.
#pragma once

#include "common/files.h"

namespace besd {

class Draft {
 public:
  // The same place and writer always give the same draft, with whatever it already holds. A link in the place
  // is followed. Throws unless the place is free, or holds a regular file that may be written.
  Draft(const Path& place, std::string_view writer);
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
  void put_in_place();

  static Path path_for(const Path& place, std::string_view writer);
  static bool is_draft(const Path& file);

 private:
  Path place_;
  Path path_;
  Descriptor file_;
  bool is_kept_ = false;
};

// Where the path leads, even if the last link points to a file that does not exist yet.
Path with_links_followed(const Path& path);

}  // namespace besd
