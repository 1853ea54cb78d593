// What a job is sent with: its inputs, its data and its standard input. The first two go by a manifest, so
// only the contents that the cluster lacks are sent.
#pragma once

#include "client/commands.h"
#include "client/input_tree.h"

namespace besd {

class Inputs {
 public:
  // Throws unless all can be sent.
  explicit Inputs(const SubmitOptions& options);
  // Files that have been fetched from another service. `standard_input` is a file, or empty.
  Inputs(LocalInputs fetched, const std::string& standard_input);

  Awaited awaited() const;
  // Each is "NAME=ID".
  const Strings& data() const { return data_; }
  // A digest of all the files' names and contents. Empty if there are no files.
  std::string digest() const;
  // The digests and sizes of the largest files, less the data.
  std::map<std::string, Count> largest_contents() const;
  // In their files, links and standard input. Data is not compared.
  bool has_same_contents_as(const Inputs& other) const;
  // By the ids of the data sets.
  std::map<std::string, Count> sizes_of_data() const;
  // Throws if a file has changed since this object was made, before the service can take the file for whole.
  void upload(RemoteService& service, const Submitted& submitted) const;

 private:
  bool is_data(const std::string& name) const;
  void add_data(const std::string& path, LocalInputs set);
  void take_standard_input(const std::string& named);
  void send_by_manifest(RemoteService& service, const std::string& id) const;
  void name_largest_folders(const std::vector<const LocalInput*>& missing) const;

  LocalInputs all_;
  Strings data_;
  Strings data_names_;
  std::optional<LocalInput> standard_input_;
  Descriptor piped_;
};

}  // namespace besd
