// Fetches a job's small files many at a time, since each request starts a process at the service.
#pragma once

#include "client/remote_service.h"
#include "service/model/activity/file_entries.h"

namespace besd {

class SmallFiles {
 public:
  SmallFiles(RemoteService& service, std::string id) : service_(service), id_(std::move(id)) {}

  // Announces each file that will be taken, in order. The entry must outlive this object.
  void expect(const FileEntry& entry);
  // Nothing if the file must be fetched by itself, because it is large, is changing or cannot be read.
  std::optional<std::string> take(const FileEntry& entry);

 private:
  void fetch_batch(size_t start);

  RemoteService& service_;
  const std::string id_;
  std::vector<const FileEntry*> expected_;
  std::map<const FileEntry*, size_t> places_;  // In expected_.
  size_t batch_start_ = 0;
  std::vector<Item<std::string>> batch_;
};

}  // namespace besd
