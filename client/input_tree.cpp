#include "client/input_tree.h"

#include <set>

#include <sys/stat.h>
#include <unistd.h>

#include "client/output.h"
#include "common/failure.h"
#include "common/path_pattern.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// With more arguments than this, a shell has most likely expanded a pattern.
constexpr size_t most_named_singly = 100;

Path without_last_slash(const Path& path) {
  const Path plain = path.lexically_normal();
  return plain.has_filename() || !plain.has_relative_path() ? plain : plain.parent_path();
}

// Where an input is here, and what it is called in the job.
struct InputPlace {
  Path base;
  std::string name;

  static InputPlace of(const Path& argument) {
    std::string name = name_in_job(argument);
    const bool keeps_its_path = name == without_last_slash(argument);
    return {keeps_its_path ? Path(".") : without_last_slash(fs::absolute(argument)).parent_path(),
            std::move(name)};
  }
  Path file() const { return (base / name).lexically_normal(); }
  InputPlace inner(const Path& entry) const { return {base, (Path(name) / entry).lexically_normal()}; }
  size_t depth() const { return split(name, "/").size(); }
};

class InputFinder {
 public:
  InputFinder(const char* option, Exclusions& exclusions, const Strings& data)
      : option_(option), exclusions_(exclusions) {
    for (const auto& path : data) {
      data_files_.insert(without_last_slash(fs::absolute(path)));
      data_names_.push_back(name_in_job(path));
    }
  }

  // The first `typed_steps` of the argument were typed in full, so no .besignore leaves those out.
  void add_input(const Path& argument, size_t typed_steps, bool is_named) {
    const InputPlace place = InputPlace::of(argument);
    // The .besignore beside an input from elsewhere is about another project.
    const size_t first_depth = place.base == "." ? 0 : 1;
    InputPlace way{place.base};
    for (const Path& step : Path(place.name)) {
      way = way.inner(step);
      if (way.name == ".") continue;
      const bool is_folder = fs::is_directory(way.file());
      const bool is_left_out = way.depth() <= typed_steps
                                   ? exclusions_.skip_leaves_out(way.base, way.name, is_folder)
                                   : exclusions_.leave_out(way.base, way.name, is_folder, first_depth);
      if (is_left_out || is_data(way)) return;
    }
    add_top(argument, first_depth, is_named);
  }

  void add_top(const Path& argument, size_t first_depth, bool is_named) {
    const InputPlace place = InputPlace::of(argument);
    const bool is_usable = fs::is_directory(argument) || fs::is_regular_file(argument);
    if (place.name.empty() || access(argument.c_str(), R_OK) != 0 || !is_usable)
      fail("{} {}: it is not a readable file or folder", option_, printable(argument.native()));
    if (place.name != ".") add_entry(place, is_named);
    if (fs::is_directory(argument)) add_contents(place, first_depth);
  }

  LocalInputs finish() && {
    add_links();
    return std::move(all_);
  }

 private:
  bool is_data(const InputPlace& place) const {
    return !data_files_.empty() && data_files_.contains((current_folder_ / place.file()).lexically_normal());
  }

  void add_contents(const InputPlace& folder, size_t first_depth) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.file())) {
      const InputPlace place = folder.inner(entry.path().filename());
      const bool is_folder = !entry.is_symlink() && entry.is_directory();
      if (is_data(place) || exclusions_.leave_out(place.base, place.name, is_folder, first_depth)) continue;
      if (entry.is_symlink()) {
        links_.push_back(place);
        continue;
      }
      add_entry(place, /*is_named=*/false);
      if (is_folder) add_contents(place, first_depth);
    }
  }

  bool has(const InputPlace& place) const {
    const auto known = all_.find(place.name);
    return known != all_.end() && known->second.file == place.file();
  }

  // Follows a link.
  void add_entry(const InputPlace& place, bool is_named) {
    if (has(place)) return;
    const Path file = place.file();
    std::string stamp = file_stamp(file);
    struct stat status{};
    checked(stat(file.c_str(), &status), "cannot read", file.native());
    const bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !S_ISREG(status.st_mode))
      return say(fmt::format("left out {}: it is not a file, a folder or a link", in_quotes(file.native())));
    if (access(file.c_str(), is_folder ? R_OK | X_OK : R_OK) != 0)
      fail("{} {}: it is not a readable {}", option_, printable(file.native()),
           is_folder ? "folder" : "file");
    take_name({file,
               std::move(stamp),
               {.name = place.name,
                .kind = is_folder ? EntryKind::folder : EntryKind::file,
                .mode = status.st_mode & 01777,
                .modified = FileTime{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                .size = is_folder ? 0 : static_cast<Count>(status.st_size),
                .replaces = is_named && !is_folder}});
  }

  // Call once all other inputs are known, since a link's target may be in a later argument.
  void add_links() {
    std::map<Path, std::string> names;  // In the job, by the place here.
    for (const auto& [name, input] : all_) names[input.file] = name;
    for (const InputPlace& link : links_) names[link.file()] = link.name;
    for (const InputPlace& link : links_) {
      if (!has(link)) add_link(link, names);
    }
  }

  void add_link(const InputPlace& link, const std::map<Path, std::string>& names) {
    const Path target = fs::read_symlink(link.file());
    const std::string in_job = without_last_slash(Path(link.name).parent_path() / target);
    const auto sent = names.find(without_last_slash(link.base / in_job));
    const auto holds_target = [&](const std::string& data) { return is_at_or_under(in_job, data); };
    const bool is_in_job =
        (sent != names.end() && sent->second == in_job) || std::ranges::any_of(data_names_, holds_target);
    const bool is_target_sent = target.is_relative() && is_in_job;
    std::error_code broken;
    if (!is_target_sent && fs::is_regular_file(link.file(), broken))
      return add_entry(link, /*is_named=*/false);
    if (!is_target_sent && in_job != ".") {
      const std::string cure = fs::is_directory(link.file(), broken)
                                   ? fmt::format("; to send what it holds, name it with {}", option_)
                                   : "";
      say(fmt::format("{} goes as a link to {}, which is not sent{}", in_quotes(link.file().native()),
                      in_quotes(target.native()), cure));
    }
    take_name({.file = link.file(),
               .entry = {.name = link.name,
                         .kind = EntryKind::link,
                         .modified = FileTime::of(link.file()),
                         .target = target}});
  }

  void take_name(const LocalInput& input) {
    if (!all_.emplace(input.entry.name, input).second)
      fail("{} {}: another file is also called {}; rename one, or send the folder that holds both", option_,
           input.file.string(), input.entry.name);
  }

  const char* const option_;
  Exclusions& exclusions_;
  const Path current_folder_ = fs::current_path();
  std::set<Path> data_files_;
  Strings data_names_;
  LocalInputs all_;
  std::vector<InputPlace> links_;  // Those that were found in folders.
};

}  // namespace

std::string name_in_job(const Path& file) {
  const Path plain = without_last_slash(file);
  if (plain == "." || stays_inside_folder(plain.native())) return plain;
  return without_last_slash(fs::absolute(plain)).filename();
}

Strings files_named(std::string_view option, const std::string& argument) {
  Strings links;
  Strings files = PathPattern(argument).matches_in(".", &links);
  for (const auto& link : links)
    say(fmt::format("{} was not looked for in {}, which is a link", in_quotes(argument), in_quotes(link)));
  if (argument.empty() || files.empty())
    fail("{} {}: it is not a readable file or folder, and matches none", option, printable(argument));
  return files;
}

LocalInputs find_inputs(const Strings& arguments, const Strings& data, Exclusions& exclusions) {
  InputFinder finder("--in", exclusions, data);
  // Files come first, so that a named file still counts as named when its folder is given too.
  Strings in_order = arguments;
  std::ranges::stable_partition(in_order,
                                [](const std::string& argument) { return fs::is_regular_file(argument); });
  for (const auto& argument : in_order) {
    const Strings files = files_named("--in", argument);
    const bool is_pattern = files.front() != argument;
    const size_t typed_steps = is_pattern ? PathPattern(argument).plain_steps() : SIZE_MAX;
    for (const auto& file : files)
      finder.add_input(file, typed_steps, /*is_named=*/!is_pattern && arguments.size() <= most_named_singly);
  }
  return std::move(finder).finish();
}

// A project's .besignore may well keep its data out of --in, so only those inside the data count.
LocalInputs find_data(const std::string& path, Exclusions& exclusions) {
  const InputPlace place = InputPlace::of(path);
  if (place.name == ".")
    fail("--data {}: name a file or a folder, which the job then has under that name", path);
  if (exclusions.skip_leaves_out(place.base, place.name, fs::is_directory(path)))
    fail("--data {}: --skip leaves out all of it; take one of the two away", path);
  InputFinder finder("--data", exclusions, {});
  finder.add_top(path, /*first_depth=*/place.depth(), /*is_named=*/false);
  return std::move(finder).finish();
}

}  // namespace besd
