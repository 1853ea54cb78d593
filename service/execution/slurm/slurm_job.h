// What the readers of squeue and of sacct share: a job in Slurm's own terms, and its way into a ListedJob.
#pragma once

#include <unordered_map>

#include "common/failure.h"
#include "service/execution/slurm/slurm_output.h"

namespace besd {

// A command's output, one row at a time.
class OutputRows {
 public:
  // Throws unless the fields make whole rows.
  OutputRows(std::string_view program, const std::vector<std::string_view>& columns, std::string_view output,
             std::string_view separator)
      : fields_(split(output, separator)) {
    if (fields_.size() % columns.size() != 1 || !trim(fields_.back()).empty())
      fail("{} printed something unexpected: {}", program, in_quotes(output));
    for (const auto name : columns) places_.emplace(name, places_.size());
  }

  bool next() { return ++rows_read_ * places_.size() < fields_.size(); }
  std::string_view operator[](std::string_view column) const {
    return fields_[(rows_read_ - 1) * places_.size() + places_.at(column)];
  }

 private:
  std::vector<std::string_view> fields_;
  std::unordered_map<std::string_view, size_t> places_;
  size_t rows_read_ = 0;
};

struct SlurmJob {
  std::string id;  // "17", "17_3" in an array, or "17+1" for a component of a heterogeneous job.
  std::string number;
  std::string uid;
  std::string user;
  std::string state;
  int exit_code = 0;
  int signal = 0;
  Time submitted;
  std::optional<Time> started;
  std::optional<Time> ended;
  std::string nodes;
  std::optional<std::int64_t> processors;
  std::string reason;
  std::string required_nodes;
  std::string name;
  std::string tag;
  std::int64_t attempt = 0;
  std::string script;
  SchedulersView view;  // What it says was requested is filled in from the members below.
  std::optional<std::int64_t> node_count;
  int restarts = 0;
  std::string measured_as;
  Usage given;  // Less the processors. From sacct, also what was used.
  std::optional<Duration> time_used;
  bool lacks_gpus = false;
  bool lacks_memory_option = false;
  bool is_record = false;  // From sacct, where a run that was requeued has ended.
};

std::string field_text(std::string_view field);
void read_exit_code(std::string_view text, SlurmJob& job);
std::optional<Duration> duration_in(std::string_view field);
std::optional<std::int64_t> bytes_in(std::string_view text);
// One value of a list such as "cpu=4,mem=8G,node=1,gres/gpu=2".
std::string_view resource_in(std::string_view trackable_resources, std::string_view name);
Usage given_in(std::string_view trackable_resources, std::string_view time_limit);
// Of an element of an array.
std::optional<std::int64_t> index_in(std::string_view id);
// The job's account, unless the site has chosen its work key and the job has one.
std::string project_in(const OutputRows& row, ProjectUse use);

std::vector<ListedJob> all_listed(std::vector<SlurmJob> jobs);

}  // namespace besd
