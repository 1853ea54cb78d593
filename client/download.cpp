// One file's way from a job's folder. The file comes as a plain body. After a broken connection, the download
// goes on from where it stopped.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/bytes.h"
#include "common/draft.h"
#include "common/failure.h"

namespace besd {

namespace {

// As far as the draft goes.
bool agrees_at(const Draft& draft, Count offset, std::string_view data) {
  std::string held(data.size(), '\0');
  held.resize(checked(pread(draft.descriptor(), held.data(), held.size(), static_cast<off_t>(offset)),
                      "cannot read"));
  return data.starts_with(held);
}

// For a file that its job is still writing. The file is read over SOAP, which gives each piece with the
// file's version.
class ChangingDownload {
 public:
  ChangingDownload(RemoteService& service, const std::string& id, const std::string& name)
      : service_(service), id_(id), name_(name) {}

  // The result is what the file held at one moment. Either the file did not change during a pass, or a second
  // pass finds all that the first pass found and more, as happens with a log that only grows.
  void into(const Draft& draft) {
    constexpr int most_passes = 3;
    draft.truncate(0);
    FilePart first = read(0);
    for (int passes = 1;; ++passes) {
      const off_t held = draft.size();
      const Pass pass = make_pass(draft, std::move(first));
      if (pass.is_one_version) break;
      // Without growth, agreement proves nothing: contents that alternate can give the same mix twice.
      const bool has_grown = held > 0 && draft.size() > held;
      if (has_grown && pass.confirms_draft) {
        draft.truncate(held);
        break;
      }
      if (passes == most_passes) fail("{} keeps changing; fetch it when the job has ended", in_quotes(name_));
      first = read(0);
    }
  }

 private:
  struct Pass {
    bool is_one_version = true;
    bool confirms_draft = true;  // The pass found the same bytes as the draft held.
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

// Not a runtime_error, so that nothing takes the exception for a failure.
struct FileHasChanged : std::exception {};

class PlainDownload {
 public:
  PlainDownload(const FileEntry& entry, const Path& file) : entry_(entry), file_(file) {}

  // Nothing is made until the service has shown that the file exists.
  Draft& draft() {
    if (!draft_ && file_.has_parent_path()) std::filesystem::create_directories(file_.parent_path());
    if (!draft_) draft_.emplace(file_, random_hex(), Draft::AtLink::replace);
    return *draft_;
  }

  // Throws FileHasChanged if the download broke off, and the file is no longer the same.
  void fetch(RemoteService& service, const std::string& id) {
    const auto fetch_rest = [&] {
      throw_if_interrupted();
      const Strings range =
          size_ > 0 ? Strings{fmt::format("Range: bytes={}-", size_), "If-Range: " + version_} : Strings{};
      const bool is_again = std::exchange(has_begun_, true);
      try {
        service.transfer(
            id, entry_.name, "", range,
            {.receive = [this](const HttpAnswer& answer, std::string_view data) { take(answer, data); }});
      } catch (const Unreachable&) {
        // A file that is being written breaks its download off, which is no outage.
        if (!is_again || size_ > 0) look_for_change(service, id);
        throw;
      }
    };
    with_retries(fetch_rest, [this] { return size_; });
  }

 private:
  void look_for_change(RemoteService& service, const std::string& id) const {
    const std::string now =
        service.read_file(id, "", entry_.name, std::numeric_limits<std::int64_t>::max()).version;
    if (!contains(version_, now)) throw FileHasChanged();
  }

  void take(const HttpAnswer& answer, std::string_view data) {
    constexpr Count stride = 4 << 20;
    throw_if_interrupted();
    if (size_ > 0 && answer.entity_tag != version_) throw FileHasChanged();
    if (size_ == 0) version_ = answer.entity_tag;
    write_all(draft().descriptor(), data);
    const bool has_passed_a_stride = (size_ + data.size()) / stride > size_ / stride;
    size_ += data.size();
    if (!has_passed_a_stride) return;
    // So that little is left to wait for when the file is whole.
    sync_file_range(draft().descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    if (size_ < entry_.size) show_progress("fetched", entry_.name, size_, entry_.size);
  }

  const FileEntry& entry_;
  const Path& file_;
  std::optional<Draft> draft_;
  Count size_ = 0;
  std::string version_;
  bool has_begun_ = false;
};

constexpr const char* source_attribute = "user.bes.source";

}  // namespace

std::string source_name(const RemoteService& service, const std::string& id) {
  return service.settings().base_url() + " " + id;
}

std::string source_of(const Path& file) {
  std::array<char, 1024> name{};
  const ssize_t size = lgetxattr(file.c_str(), source_attribute, name.data(), name.size());
  return {name.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

bool download_file(RemoteService& service, const std::string& id, const FileEntry& entry, const Path& file,
                   bool may_replace, const std::optional<std::string>& contents) {
  std::error_code missing;
  if (!may_replace && is_name_taken(file) && std::filesystem::file_size(file, missing) != entry.size)
    return false;
  PlainDownload download(entry, file);
  try {
    throw_if_interrupted();
    if (contents) {
      write_all(download.draft().descriptor(), *contents);
    } else {
      download.fetch(service, id);
    }
  } catch (const FileHasChanged&) {
    ChangingDownload(service, id, entry.name).into(download.draft());
  }
  Draft& draft = download.draft();
  if (!have_same_contents(draft.path(), file)) {
    if (!may_replace && is_name_taken(file)) return false;
    // Where the file system has no attributes, a later get only fetches the file again.
    const std::string source = source_name(service, id);
    fsetxattr(draft.descriptor(), source_attribute, source.data(), source.size(), 0);
    // A file that is replaced keeps its own mode. Only an entry from a listing has a time, and a mode.
    const bool is_new = !std::filesystem::is_regular_file(std::filesystem::symlink_status(file));
    if (is_new && entry.modified) fchmod(draft.descriptor(), entry.mode);
    if (entry.modified) entry.modified->give_to(draft.path());
    draft.rename_into_place();
  }
  show_progress("fetched", entry.name, draft.size(), draft.size());
  return true;
}

}  // namespace besd
