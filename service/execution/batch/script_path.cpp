#include "service/execution/batch/script_path.h"

#include <fmt/format.h>

#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

constexpr std::string_view attempt_mark = "-attempt-";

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

// The command may be a whole command line, in which a user's folder can have a like name.
size_t start_of_link(std::string_view command) {
  const std::string mark = std::string("/") + submission_prefix;
  size_t link = command.find(mark);
  while (link != std::string_view::npos && tag_of_folder(command.substr(0, link)).empty())
    link = command.find(mark, link + 1);
  return link;
}

}  // namespace

ScriptPath ScriptPath::for_submission(const Job& job, const Subarray& subarray) {
  const bool is_subarray = !subarray.elements.empty();
  const Path top = is_subarray ? job.array().folder() : job.folder();
  std::string stem = submission_prefix + random_hex().substr(0, 8);
  if (job.activity.attempt() > 0) stem += fmt::format("{}{}", attempt_mark, job.activity.attempt());
  return {top / fmt::format("{}+{}", stem, subarray.offset), top / stem, file_name_for(job.spec)};
}

std::int64_t attempt_in_script_path(std::string_view path) {
  const size_t link = start_of_link(path);
  if (link == std::string_view::npos) return 0;
  const auto parts = split(split(path.substr(link), "+").front(), attempt_mark);
  return parts.size() == 2 ? parse_number<std::int64_t>(parts[1]).value_or(0) : 0;
}

std::string tag_in_row(std::string_view command, std::string_view directory,
                       std::optional<std::int64_t> index) {
  const size_t link = start_of_link(command);
  const bool has_path = link != std::string_view::npos;
  std::string tag = tag_of_folder(has_path ? command.substr(0, link) : directory);
  if (tag.empty() || !index) return tag;
  const std::string_view link_name = has_path ? split(command.substr(link + 1), "/").front() : "";
  return element_tag(tag, *index + parse_number<std::uint32_t>(split(link_name, "+").back()).value_or(0));
}

}  // namespace besd
