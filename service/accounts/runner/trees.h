// Whole trees of files on their way into a job's working directory, with their modes, links and empty
// folders.
#pragma once

#include <set>

#include "service/accounts/runner/input_record.h"

namespace besd {

// Keeps a folder's path well below the longest path, since a job can make a tree that is deeper than that.
// A long path is replaced by that of an open descriptor.
class ShortPath {
 public:
  explicit ShortPath(Path folder);
  const Path& get() const { return path_; }

 private:
  Path path_;
  Descriptor open_;
};

// A folder in the working directory, under a temporary name. The gathered files get their places only once
// all of the files are there.
class DraftFolder {
 public:
  explicit DraftFolder(const JobFolder& job);
  DraftFolder(const DraftFolder&) = delete;
  ~DraftFolder();

  const Path& path() const { return path_; }
  // Gives the stamps of all that the folder held. Throws, and moves nothing, if a different file has one of
  // the names or a link is in the way. An identical file that is there already stays untouched.
  // `whole_folders` are the folders that were themselves sent.
  Stamps put_in_place(const std::set<Path>& whole_folders = {}) const;

  static Path path_for(const JobFolder& job);

 private:
  const JobFolder& job_;
  Path path_;
};

// unpacking.cpp. Gives the stamps of all that the archive held.
Stamps unpack_archive(const JobFolder& job, int archive);
// Into a folder of besd's own.
void extract_archive(int archive, const Path& folder);
// The file may be plain, or compressed with gzip.
std::string inflated_text(int file, size_t most_bytes);

// One file, link or empty folder, with its mode and time. Makes missing folders.
void copy_entry(const Path& from, const Path& to);
// For a folder, once all that the folder holds has been copied.
void copy_mode_and_time(const Path& from, const Path& to);
// What is at `to` already stays.
void copy_tree(const Path& from, const Path& to);
// Removes from `to` what has a namesake in `from`, except for folders that hold anything else.
void remove_copy(const Path& from, const Path& to);
// Even where the modes of the tree's folders forbid removal.
void remove_tree(const Path& folder);

// handover.cpp. Throws with the cause, or TransferStopped.
void take_over_files(const RequestedJob& job, const Handover& handover, const TaskFiles& task);

}  // namespace besd
