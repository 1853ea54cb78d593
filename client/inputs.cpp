#include "client/inputs.h"

#include <set>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/digest_cache.h"
#include "client/output.h"
#include "client/packing.h"
#include "client/sending.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

using Contents = std::vector<const LocalInput*>;

constexpr const char* manifest_name = ".bes-manifest";
// Smaller files go many to an archive, since each request starts a process at the service.
constexpr Count goes_singly_from = 1 << 20;
// An archive is held in memory.
constexpr Count largest_archive = 64 << 20;
constexpr Count bytes_for_each_member = 1024;
constexpr Count large_upload = 32 << 20;

Descriptor memory_file() {
  return Descriptor(checked(memfd_create("bes", MFD_CLOEXEC), "cannot keep a file in memory"));
}

void add_digests(LocalInputs& inputs, DigestCache& cache) {
  for (auto& [name, input] : inputs) {
    if (input.entry.kind == EntryKind::file) input.entry.digest = cache.digest_of(input.file, input.stamp);
  }
}

Manifest entries_in(const LocalInputs& inputs) {
  Manifest entries;
  entries.reserve(inputs.size());
  for (const auto& [name, input] : inputs) entries.push_back(input.entry);
  return entries;
}

// A rerun's --in leaves out the first run's data, as that run's --in did.
Strings with_kept_data(Strings paths, const SubmitOptions& options) {
  Strings replaced;
  std::ranges::transform(paths, std::back_inserter(replaced), name_in_job);
  for (const auto& name : options.kept_data) {
    if (contains(replaced, name)) continue;
    for (const auto& input : options.inputs) {
      if (is_at_or_under(name_in_job(input), name))
        fail("--in {}: the job reads {} as data; to change that, send all of it with --data", input, name);
    }
    paths.push_back(name);
  }
  return paths;
}

void require_unchanged(const LocalInput& input) {
  if (file_stamp(input.file) != input.stamp)
    fail("{} changed while it was being sent; submit again once nothing writes to it", input.file.string());
}

void send_input(RemoteService& service, const std::string& id, const LocalInput& input, Outgoing file) {
  require_unchanged(input);
  const Descriptor source = open_file(input.file, O_RDONLY);
  file.descriptor = source.get();
  file.check = [&input] { require_unchanged(input); };
  send_file(service, id, file);
}

// The name has the digest, so whatever an earlier command has sent under that name can be built on.
void send_singly(RemoteService& service, const std::string& id, const LocalInput& input) {
  send_input(service, id, input,
             {.name = fmt::format("{}{}", contents_prefix, input.entry.digest),
              .label = input.entry.name,
              .may_have_begun = input.entry.size >= 4 * goes_singly_from});
}

void send_together(RemoteService& service, const std::string& id, const Contents& members) {
  if (members.empty()) return;
  if (members.size() == 1) return send_singly(service, id, *members.front());
  std::vector<Path> files;
  for (const LocalInput* member : members) files.push_back(member->file);
  const Descriptor archive = memory_file();
  pack_contents(archive.get(), files);
  for (const LocalInput* member : members) require_unchanged(*member);
  send_file(service, id,
            {fmt::format("{}{}.tar", contents_prefix, random_hex()), fmt::format("{} files", members.size()),
             archive.get()});
}

void send_contents(RemoteService& service, const std::string& id, const Contents& missing) {
  Contents members;
  Count bytes = 0;
  for (const LocalInput* input : missing) {
    if (input->entry.size >= goes_singly_from) {
      send_singly(service, id, *input);
      continue;
    }
    members.push_back(input);
    bytes += input->entry.size + bytes_for_each_member;
    if (bytes < largest_archive) continue;
    send_together(service, id, std::exchange(members, {}));
    bytes = 0;
  }
  send_together(service, id, members);
}

// The sizes of what a folder holds directly, the largest first. A lone folder is looked into.
std::vector<std::pair<Count, std::string>> largest_parts(const Contents& files, Count total,
                                                         const std::string& folder) {
  std::map<std::string, Count> sizes;
  for (const LocalInput* input : files) {
    const std::string& name = input->entry.name;
    const size_t slash = name.find('/', folder.size());
    if (name.starts_with(folder))
      sizes[slash == std::string::npos ? name : name.substr(0, slash + 1)] += input->entry.size;
  }
  std::vector<std::pair<Count, std::string>> parts;
  parts.reserve(sizes.size());
  for (const auto& [name, size] : sizes) parts.emplace_back(size, name);
  std::ranges::sort(parts, std::greater());
  if (parts.size() > 1 || !parts.front().second.ends_with('/')) return parts;
  auto inner = largest_parts(files, total, parts.front().second);
  return inner.front().first >= total / 10 ? inner : parts;
}

}  // namespace

Inputs::Inputs(const SubmitOptions& options) {
  if (!options.standard_input.empty()) take_standard_input(options.standard_input);
  if (options.inputs.empty() && options.data.empty()) {
    if (!options.skipped.empty())
      fail("--skip leaves files out of --in or --data, and neither is given; add one, or leave out --skip");
    return;
  }
  Strings data_paths;
  for (const auto& argument : options.data)
    std::ranges::move(files_named("--data", argument), std::back_inserter(data_paths));
  Exclusions exclusions(options.skipped);
  DigestCache cache;
  all_ = find_inputs(options.inputs, with_kept_data(data_paths, options), exclusions);
  add_digests(all_, cache);
  for (const auto& path : data_paths) {
    LocalInputs set = find_data(path, exclusions);
    add_digests(set, cache);
    add_data(path, std::move(set));
  }
  cache.save();
  exclusions.report();
}

Inputs::Inputs(LocalInputs fetched, const std::string& standard_input) : all_(std::move(fetched)) {
  if (!standard_input.empty()) take_standard_input(standard_input);
}

bool Inputs::is_data(const std::string& name) const {
  return std::ranges::any_of(data_names_,
                             [&](const std::string& data) { return is_at_or_under(name, data); });
}

std::map<std::string, Count> Inputs::largest_contents() const {
  std::set<std::pair<Count, std::string>, std::greater<>> by_size;
  for (const auto& [name, input] : all_) {
    if (input.entry.size > 0 && !is_data(name)) by_size.emplace(input.entry.size, input.entry.digest);
  }
  std::map<std::string, Count> largest;
  for (const auto& [size, digest] : by_size) {
    if (largest.size() < most_previewed_contents) largest[digest] = size;
  }
  return largest;
}

bool Inputs::has_same_contents_as(const Inputs& other) const {
  const auto contents_of = [](const Inputs& inputs) {
    std::map<std::string, std::string> contents;
    for (const auto& [name, input] : inputs.all_) {
      if (input.entry.kind != EntryKind::folder && !inputs.is_data(name))
        contents[name] = input.entry.identity();
    }
    if (inputs.standard_input_) contents[""] = inputs.standard_input_->entry.digest;
    return contents;
  };
  return contents_of(*this) == contents_of(other);
}

std::map<std::string, Count> Inputs::sizes_of_data() const {
  std::map<std::string, Count> sizes;
  for (size_t i = 0; i < data_.size(); ++i) {
    Count& bytes = sizes[data_[i].substr(data_[i].rfind('=') + 1)];
    for (const auto& [name, input] : all_) {
      if (is_at_or_under(name, data_names_[i])) bytes += input.entry.size;
    }
  }
  return sizes;
}

void Inputs::add_data(const std::string& path, LocalInputs set) {
  const std::string name = name_in_job(path);
  if (!is_plain_name(name))
    fail("--data {}: its name must be plain text in UTF-8; rename it", printable(path));
  const std::string link = name + "=" + data_id_for(entries_of_data(entries_in(set), name));
  if (contains(data_, link)) return;
  const auto inner = all_.lower_bound(name + "/");
  if (all_.contains(name) || (inner != all_.end() && is_at_or_under(inner->first, name)))
    fail("--data {}: another input is also called {}, or holds it; rename one, or leave it out with --skip",
         path, name);
  data_.push_back(link);
  data_names_.push_back(name);
  all_.merge(set);
}

void Inputs::take_standard_input(const std::string& named) {
  Path file = named;
  if (named == "-" || !std::filesystem::is_regular_file(file)) {
    piped_ = memory_file();
    write_all(piped_.get(), named == "-" ? read_all(STDIN_FILENO) : read_file(file));
    file = fmt::format("/proc/self/fd/{}", piped_.get());
  }
  standard_input_ = {file, file_stamp(file), {.digest = digest_of_file(file)}};
}

Awaited Inputs::awaited() const {
  Awaited names;
  if (standard_input_) names.files.emplace_back(standard_input_name);
  if (!all_.empty()) names.manifest = manifest_name;
  return names;
}

std::string Inputs::digest() const {
  if (all_.empty() && !standard_input_) return "";
  return sha256_hex(data_id_for(entries_in(all_)) + (standard_input_ ? standard_input_->entry.digest : ""));
}

void Inputs::upload(RemoteService& service, const Submitted& submitted) const {
  if (standard_input_ && contains(submitted.awaited_files, standard_input_name)) {
    send_input(service, submitted.id, *standard_input_,
               {.name = standard_input_name,
                .label = "the standard input",
                .query = "?mode=600",
                .may_have_begun = submitted.is_repeat});
  }
  if (contains(submitted.awaited_files, manifest_name)) send_by_manifest(service, submitted.id);
}

void Inputs::send_by_manifest(RemoteService& service, const std::string& id) const {
  constexpr int most_sendings = 3;
  const Descriptor text = memory_file();
  write_compressed(text.get(), manifest_text(entries_in(all_)));
  Outgoing manifest{.name = manifest_name, .descriptor = text.get()};
  std::map<std::string, int> sendings;
  while (const std::optional<Strings> digests = send_file(service, id, manifest)) {
    std::set<std::string> wanted(digests->begin(), digests->end());
    Contents missing;
    for (const auto& [name, input] : all_) {
      if (wanted.erase(input.entry.digest) == 0) continue;
      if (++sendings[input.entry.digest] > most_sendings)
        fail("the service keeps asking for {}", in_quotes(name));
      missing.push_back(&input);
    }
    if (!wanted.empty()) fail("the service asks for contents that no input has");
    if (!std::exchange(manifest.may_have_begun, true)) name_largest_folders(missing);
    send_contents(service, id, missing);
  }
}

// Data is meant to be large.
void Inputs::name_largest_folders(const Contents& missing) const {
  constexpr size_t most_named = 5;
  Contents files;
  Count total = 0;
  for (const LocalInput* input : missing) {
    if (is_data(input->entry.name)) continue;
    files.push_back(input);
    total += input->entry.size;
  }
  if (total < large_upload) return;
  Strings largest;
  for (const auto& [size, name] : largest_parts(files, total, "")) {
    if (largest.size() < most_named && (largest.empty() || size >= total / 100))
      largest.push_back(fmt::format("{} ({})", name, size_text(size)));
  }
  say(fmt::format("sending {} that the cluster does not have; the largest: {}", size_text(total),
                  join(largest, ", ")));
  say("--skip or a .besignore leaves files out, and --data stores large ones only once");
}

}  // namespace besd
