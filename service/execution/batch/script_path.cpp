#include "service/execution/batch/script_path.h"

#include <fmt/format.h>

#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

std::string file_name_for(const JobSpec& spec) {
  const std::string& name = spec.script_name;
  const bool is_usable =
      stays_inside_folder(name) && !contains(name, "/") && name.size() <= 255 && printable(name) == name;
  return is_usable ? name : "script";
}

// A job's folder ends in the job's tag, and an element's folder in the array's tag and the element's index.
std::string tag_of_folder(std::string_view folder) {
  constexpr size_t tag_length = 32;
  const auto parts = split(folder.substr(folder.rfind('-') + 1), "/");
  if (parts[0].size() != tag_length || parts.size() > 2) return "";
  if (parts.size() == 1) return std::string(parts[0]);
  const auto index = parse_number<std::int64_t>(parts[1]);
  return index ? element_tag(parts[0], *index) : "";
}

}  // namespace

ScriptPath ScriptPath::for_submission(const Job& job, const Subarray& subarray) {
  const bool is_subarray = !subarray.elements.empty();
  const Path top = is_subarray ? job.array().folder() : job.folder();
  const std::string stem = submission_prefix + random_hex().substr(0, 8);
  return {top / fmt::format("{}+{}", stem, subarray.offset), top / stem, file_name_for(job.spec)};
}

std::string tag_in_row(std::string_view command, std::string_view directory,
                       std::optional<std::int64_t> index) {
  // The command may be a whole command line, in which a user's folder can have a like name.
  const std::string mark = std::string("/") + submission_prefix;
  size_t link = command.find(mark);
  while (link != std::string_view::npos && tag_of_folder(command.substr(0, link)).empty())
    link = command.find(mark, link + 1);
  const bool has_path = link != std::string_view::npos;
  std::string tag = tag_of_folder(has_path ? command.substr(0, link) : directory);
  if (tag.empty() || !index) return tag;
  const std::string_view link_name = has_path ? split(command.substr(link + 1), "/").front() : "";
  return element_tag(tag, *index + parse_number<std::uint32_t>(split(link_name, "+").back()).value_or(0));
}

}  // namespace besd
