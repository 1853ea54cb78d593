// The inputs of a waiting job, fetched from its cluster into a temporary folder. So a job that moves keeps
// its files as they were when it was submitted.
#pragma once

#include "client/inputs.h"

namespace besd {

class FetchedInputs {
 public:
  // Throws if the inputs are too large to be worth moving.
  FetchedInputs(RemoteService& service, const std::string& id, bool has_standard_input);

  const Inputs& inputs() const { return inputs_; }

 private:
  class Folder {
   public:
    Folder();
    ~Folder();
    Folder(const Folder&) = delete;
    const Path& path() const { return path_; }

   private:
    Path path_;
  };

  LocalInputs fetch_files(RemoteService& service, const std::string& id) const;
  std::string fetch_standard_input(RemoteService& service, const std::string& id) const;

  const Folder folder_;
  const Inputs inputs_;
};

}  // namespace besd
