#include "service/core/service/arrays.h"

#include "service/core/service/admission.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/parameter_table.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

using Indexes = std::vector<std::int64_t>;
using Description = ArrayElement::Description;

// A sweep's jobs are all in memory until they are stored.
constexpr size_t most_bytes_of_a_sweep = 128 << 20;

void require_allowed_count(Count count, const ServiceSettings& settings) {
  if (count <= static_cast<Count>(settings.most_array_elements)) return;
  refuse_value("besd:Array", fmt::format("an array may have at most {} elements (limits.array_elements)",
                                         settings.most_array_elements));
}

std::string what_it_asks_for(const JobSpec& spec) {
  const std::string judge = spec.has_scheduler_options() ? "the scheduler" : "";
  return judge + encode({.wall_seconds = spec.wall_seconds, .needs = spec.needs, .clusters = spec.clusters});
}

// These fields belong to the array as a whole.
std::string relations_of(const JobSpec& spec) {
  return encode({.user_name = spec.user_name,
                 .data = spec.data,
                 .array = spec.array,
                 .mends = spec.mends,
                 .retries = spec.retries,
                 .dependencies = spec.dependencies,
                 .handovers = spec.handovers});
}

class SweepMaker {
 public:
  SweepMaker(const ServiceParts& parts, const Caller& caller, const Submission& submission)
      : parts_(parts),
        caller_(caller),
        submission_(submission),
        relations_(relations_of(submission.swept_job(1).first)) {}

  Description describe(Count number) {
    try {
      auto [spec, findings] = submission_.swept_job(number);
      if (relations_of(spec) != relations_)
        findings.add_about(
            "job", Finding::unsupported,
            "a sweep cannot change the account, the array, the retries, or what the job depends on");
      validate_job(spec, findings);
      findings.refuse_if_any();
      return admitted(element_spec(std::move(spec)));
    } catch (const Refusal& refusal) {
      throw Refusal(refusal.kind(), fmt::format("job {} of the sweep: {}", number, refusal.what()),
                    refusal.subjects());
    }
  }

 private:
  Description admitted(JobSpec spec) {
    choose_account(caller_, spec);
    std::string asks_for = what_it_asks_for(spec);
    admit(parts_, spec, /*is_known_to_fit=*/asks_for == last_asked_for_);
    last_asked_for_ = std::move(asks_for);
    spec.is_swept = true;
    spec.most_at_once = submission_.spec.most_at_once;
    spec.data = submission_.spec.data;
    Description description{spec.name,           spec.projects,  spec.needs.partition,
                            Requested::by(spec), steps_of(spec), encode(spec)};
    bytes_ += description.encoded_spec.size();
    if (bytes_ > most_bytes_of_a_sweep) refuse_value("Sweep", "its jobs come to more than 128 MiB; split it");
    return description;
  }

  const ServiceParts& parts_;
  const Caller& caller_;
  const Submission& submission_;
  const std::string relations_;
  std::string last_asked_for_;
  size_t bytes_ = 0;
};

std::vector<ArrayElement> swept_elements(const ServiceParts& parts, const Caller& caller,
                                         const Submission& submission, const Indexes& indexes) {
  if (indexes.front() < 1 || static_cast<Count>(indexes.back()) > submission.sweep_size)
    refuse_value("besd:Array",
                 fmt::format("the sweep's jobs are numbered from 1 to {}", submission.sweep_size));
  SweepMaker maker(parts, caller, submission);
  std::vector<ArrayElement> elements;
  elements.reserve(indexes.size());
  for (const std::int64_t index : indexes) {
    if (caller.gone.stop_requested()) throw client_has_gone();
    elements.push_back({index, std::make_shared<const Description>(maker.describe(index))});
  }
  return elements;
}

// The rows are numbered from 1.
void give_rows(const ParameterTable& table, std::vector<ArrayElement>& elements, JobSpec& spec,
               Strings& ignored) {
  if (elements.front().index < 1 || elements.back().index > std::ssize(table.rows))
    refuse_value("besd:Array", fmt::format("the table's rows are numbered from 1 to {}", table.rows.size()));
  const bool is_rerun = std::ranges::count(spec.handovers, "", &Handover::pattern) > 0 || spec.mends != 0;
  if (elements.size() < table.rows.size() && !is_rerun)
    ignored.push_back(fmt::format("{} of the table's {} rows, since the array's indexes are only {}",
                                  table.rows.size() - elements.size(), table.rows.size(), spec.array));
  for (ArrayElement& element : elements) {
    element.row = table.variables_of(element.index);
    spec.longest_row = std::max(spec.longest_row, size_of_row(element.row));
  }
}

}  // namespace

Count size_of_row(const Variables& row) {
  Count bytes = 0;
  for (const auto& [name, value] : row) bytes += name.size() + value.size() + 4;
  return bytes;
}

// The array's users must be able to read the new results, and find them where the others are.
void check_mending(const ServiceParts& parts, const Caller& caller, const Activity& rerun, JobSpec& spec,
                   Strings& ignored) {
  if (spec.mends == 0) return;
  const auto store = parts.store.read();
  const Activity array = parts.permitted(caller, Action::update, *store, spec.mends);
  const auto terms = parts.file_terms.of(*store, array);
  if (!array.is_array() || !terms->job.ours())
    refuse_value("besd:Mends", fmt::format("job {} is no array that was submitted here", array.id));
  const bool is_by_account = array.owner.is_its_account() || rerun.owner.is_its_account();
  const char* obstacle = nullptr;
  if (array.account != rerun.account || (array.owner != rerun.owner && !is_by_account))
    obstacle = "has another owner or account";
  if (terms->job.spec.working_directory != spec.working_directory) obstacle = "has another working directory";
  if (obstacle == nullptr) return;
  ignored.push_back(fmt::format("besd:Mends: job {} {}, and so stays as it is", array.id, obstacle));
  spec.mends = 0;
}

void require_small_elements(const Activity& array, Count count) {
  constexpr Count small_element = 256;
  constexpr Count small_array = 256 << 10;
  const Count bytes = array.name.size() + array.project.size() + array.partition.size();
  if (bytes <= small_element || bytes * count <= small_array) return;
  refuse_value(
      "besd:Array",
      fmt::format("the job's name, project and partitions come to {} bytes, and in an array of this size "
                  "they may have {}; shorten them",
                  bytes, small_element));
}

std::vector<ArrayElement> make_elements(const ServiceParts& parts, const Caller& caller,
                                        const Activity& array, Submission& submission, Strings& ignored) {
  JobSpec& spec = submission.spec;
  spec.is_swept = submission.sweep_size > 0;
  ParameterTable table;
  if (!spec.table.empty()) table = ParameterTable::parse(std::exchange(spec.table, ""));
  const Count described = std::max<Count>(submission.sweep_size, table.rows.size());
  if (described > 0 && spec.array.empty()) {
    require_allowed_count(described, parts.settings);
    spec.array = fmt::format("1-{}", described);
  }
  if (spec.array.empty()) return {};
  const ArrayIndexes named = ArrayIndexes::parse(spec.array);
  require_allowed_count(named.count(), parts.settings);
  spec.most_at_once = named.most_at_once();
  const Indexes indexes = named.all();
  if (spec.is_swept) return swept_elements(parts, caller, submission, indexes);

  require_small_elements(array, indexes.size());
  // A scheduler's own variables would describe only one subarray. A rerun brings the first run's variables.
  spec.environment.merge(array_variables(indexes));
  // The store keeps any further projects with the array.
  const Strings projects = array.project.empty() ? Strings{} : Strings{array.project};
  const auto shared = std::make_shared<const Description>(
      Description{array.name, projects, array.partition, array.requested, steps_of(element_spec(spec))});
  std::vector<ArrayElement> elements;
  elements.reserve(indexes.size());
  for (const std::int64_t index : indexes) elements.push_back({index, shared});
  if (!table.rows.empty()) give_rows(table, elements, spec, ignored);
  return elements;
}

}  // namespace besd
