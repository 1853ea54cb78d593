// A data set is a large file or folder that is stored once for its owner. Jobs get links to it.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

// Where a data set's id goes, this word stands for the owner's cache of inputs.
constexpr const char* cache_id = "cache";

// The words are stored.
namespace data_state {
constexpr const char* arriving = "arriving";
constexpr const char* ready = "ready";
constexpr const char* removing = "removing";  // A removal has begun, and may have broken off.
}  // namespace data_state

struct DataSet {
  std::string id;  // Chosen by the client, from the set's names and contents.
  std::string name;
  Owner owner;
  std::string account;
  std::string state;
  MaybeCount bytes;  // Both are known once the set is ready.
  MaybeCount files;
  Time used;  // When a job last named the set.
  std::optional<ActivityId> needed_by;
  std::string owner_folder;
};

struct DataListing {
  std::vector<DataSet> sets;
  MaybeCount cache_bytes;  // Of the caller's own cache. Unknown until a new cache has been looked at.
};

inline bool is_lower_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}
inline bool is_data_id(std::string_view text) { return is_lower_hex(text, 32); }

// The places in an owner's folder.
inline std::string cache_folder(const std::string& owner_folder) { return owner_folder + "/cache"; }
inline std::string data_folder(const std::string& owner_folder) { return owner_folder + "/data"; }
inline std::string data_path(const std::string& owner_folder, const std::string& id,
                             const std::string& name) {
  return data_folder(owner_folder) + "/" + id + "/files/" + name;
}

}  // namespace besd
