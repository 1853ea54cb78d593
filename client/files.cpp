// These functions fetch files from a job's folder, through the service.
#include <iostream>

#include <unistd.h>

#include "client/commands.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/bytes.h"
#include "common/draft.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

// The stream is "files" or "others".
Strings names_in(RemoteService& service, const std::string& id, const std::string& stream) {
  std::string list;
  while (true) {
    FilePart part;
    with_retries([&] { part = service.read_file(id, stream, "", list.size()); });
    list += part.data;
    if (part.data.empty() || list.size() >= part.size) break;
  }
  const auto names = words(list, std::string_view("\0", 1));
  return {names.begin(), names.end()};
}

// As far as the draft goes.
bool agrees_at(const Draft& draft, Count offset, std::string_view data) {
  std::string held(data.size(), '\0');
  held.resize(checked(pread(draft.descriptor(), held.data(), held.size(), static_cast<off_t>(offset)),
                      "cannot read"));
  return data.starts_with(held);
}

// One file of a job, which may still be writing it.
class Download {
 public:
  Download(RemoteService& service, const std::string& id, const std::string& name)
      : service_(service), id_(id), name_(name) {}

  // The result is what the file held at one moment. Either it did not change while it was read, or a second
  // pass finds all that the first did, as it does in a log that only grows.
  void into(const Path& file) {
    constexpr int most_passes = 3;
    FilePart first = read(0);
    // Nothing is made here until the service has shown that the file exists.
    if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
    Draft draft(file, random_token());
    for (int passes = 1;; ++passes) {
      const off_t held = draft.size();
      const Pass pass = make_pass(draft, std::move(first));
      if (pass.is_one_version) break;
      if (held > 0 && pass.confirms_draft && draft.size() >= held) {
        draft.truncate(held);
        break;
      }
      if (passes == most_passes) fail("{} keeps changing; fetch it when the job has ended", in_quotes(name_));
      first = read(0);
    }
    draft.put_in_place();
    show_progress("fetched", name_, draft.size(), draft.size());
  }

 private:
  struct Pass {
    bool is_one_version = true;
    bool confirms_draft = true;  // It found the same bytes as the draft held.
  };

  FilePart read(Count offset) const {
    throw_if_interrupted();
    FilePart part;
    with_retries([&] { part = service_.read_file(id_, "", name_, offset); });
    return part;
  }

  // Fills the draft with as much as the file had when its first part was read.
  Pass make_pass(const Draft& draft, FilePart part) const {
    const std::string version = part.version;
    const Count size = part.size;
    Pass pass;
    Count offset = 0;
    while (true) {
      if (part.version != version || version.starts_with("changing-")) pass.is_one_version = false;
      if (!agrees_at(draft, offset, part.data)) pass.confirms_draft = false;
      draft.write_at(static_cast<off_t>(offset), part.data);
      offset += part.data.size();
      if (offset >= size || part.data.empty()) break;
      show_progress("fetched", name_, offset, size);
      part = read(offset);
    }
    draft.truncate(static_cast<off_t>(offset));
    return pass;
  }

  RemoteService& service_;
  const std::string& id_;
  const std::string& name_;
};

struct Fetched {
  Strings written;
  Strings left_out;
  bool has_failure = false;
};

// One file's failure costs the others nothing.
void download_into(const Path& folder, RemoteService& service, const std::string& id, const Strings& names,
                   Fetched& fetched) {
  for (const auto& name : names) {
    const Path file = (folder / name).lexically_normal();
    try {
      if (!stays_inside_folder(name)) fail("{} leads out of the job's folder", in_quotes(name));
      download_file(service, id, name, file);
      fetched.written.push_back(file.string());
    } catch (const Unreachable&) {
      throw;
    } catch (const std::runtime_error& error) {
      say(error.what());
      fetched.left_out.push_back(file.string());
      fetched.has_failure = true;
    }
  }
}

// Names that the user did not choose go into a folder of their own, where they replace nothing else.
void download_all(const Path& parent, RemoteService& service, const std::string& id, Fetched& fetched) {
  const Path folder = parent / ("activity-" + id);
  const Strings names = names_in(service, id, "files");
  if (names.empty()) say(fmt::format("activity {} has no files; for its output, see: bes logs {}", id, id));
  download_into(folder, service, id, names, fetched);
  for (const auto& name : names_in(service, id, "others")) {
    say(fmt::format("left out {}: it is neither a file nor a link to one in the job's folder",
                    in_quotes(name)));
    fetched.left_out.push_back((folder / name).lexically_normal());
  }
}

}  // namespace

void download_file(RemoteService& service, const std::string& id, const std::string& name, const Path& file) {
  catch_next_interrupt();
  Download(service, id, name).into(file);
}

int get_files(const GlobalOptions& global, const Strings& arguments, const Path& folder) {
  RemoteService service(global);
  const bool only_ids = std::ranges::all_of(
      arguments, [](const std::string& text) { return parse_number<ActivityId>(text).has_value(); });
  Fetched fetched;
  if (only_ids) {
    for (const auto& id : arguments) download_all(folder, service, id, fetched);
  } else {
    const Strings names(arguments.begin() + 1, arguments.end());
    download_into(folder, service, arguments[0], names, fetched);
  }
  if (global.json) {
    Json result{{"files", fetched.written}};
    if (!fetched.left_out.empty()) result["leftOut"] = fetched.left_out;
    std::cout << json_text(result) << '\n';
  } else {
    for (const auto& file : fetched.written) std::cout << printable(file) << '\n';
  }
  return fetched.has_failure ? 1 : 0;
}

}  // namespace besd
