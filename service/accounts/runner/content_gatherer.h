// Gets a file of its own for each entry of a manifest: from what was uploaded for the job, from the owner's
// cache, or from the owner's data. What has been gathered stays from one request to the next, whatever the
// cache drops.
#pragma once

#include <set>

#include "service/accounts/runner/content_cache.h"
#include "service/accounts/runner/data_store.h"

namespace besd {

class ContentGatherer {
 public:
  enum class Purpose { input, data };

  ContentGatherer(const JobFolder& job, ContentCache& cache, DataStore& data);

  // Give every list first, and then gather each.
  void expect(const Manifest& entries);
  void gather(const Manifest& entries, const Path& folder, Purpose purpose);
  // False if contents are missing, or the request has had its time.
  bool has_all() const { return missing_.empty() && !is_out_of_time_; }
  const std::set<std::string>& missing() const { return missing_; }

  // Where gather() puts an entry's file. The name has the digest, since a client may send another manifest.
  static Path place_for(const Path& folder, const ManifestEntry& entry);

 private:
  void gather_one(const ManifestEntry& entry, const Path& place, Purpose purpose);
  void take_uploaded(const ManifestEntry& entry, const Path& place, Purpose purpose);
  // False if the source has gone.
  bool copy(const Path& source, const Path& place, Count size);

  const Path uploads_;
  ContentCache& cache_;
  DataStore& data_;
  const SteadyTime deadline_;
  std::map<std::string, Count> uses_left_;  // By digest.
  std::set<std::string> missing_;
  bool is_out_of_time_ = false;
};

}  // namespace besd
