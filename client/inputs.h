// The local files that a job is sent with.
#pragma once

#include <functional>
#include <map>

#include "client/remote_service.h"

namespace besd {

// The name that a local file has in the job's folder.
std::string name_in_job(const Path& file);

class Inputs {
 public:
  // Throws unless each can be sent.
  explicit Inputs(const Strings& files);

  Strings names() const;
  // Of all their names and contents. Empty if there are no files.
  std::string digest() const;
  // Throws if the file has changed since this object was made, before the service can take it for whole.
  void upload(RemoteService& service, const std::string& id, const std::string& name) const;

 private:
  struct Input {
    Path file;
    std::string stamp;

    // An empty file is one empty piece.
    void for_each_piece(
        const std::function<void(Count offset, std::string_view piece, Count size)>& use) const;
  };

  std::map<std::string, Input> by_name_;
};

}  // namespace besd
