#include <algorithm>
#include <cmath>

#include "common/failure.h"
#include "common/json.h"
#include "dynattrs/model/metrics.h"
#include "dynattrs/report/report.h"

namespace besd {

namespace {

constexpr double most_processors = 65536;
constexpr size_t most_list_items = 1024;
constexpr size_t most_jobs = 65536;

// A JSON object and its place in the report, for error messages.
class ReportPart {
 public:
  ReportPart(const Json& object, const ReportPart* parent, std::string_view key)
      : object_(&object), parent_(parent), key_(key) {
    if (!object.is_object())
      fail("{} must be an object", parent != nullptr ? parent->path(key) : "the report");
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const {
    fail("{} {}", path(key), problem);
  }

  const Json* find(std::string_view key) const {
    const auto found = object_->find(key);
    return found == object_->end() || found->is_null() ? nullptr : &*found;
  }

  std::optional<double> number(std::string_view key, double least, double most) const {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_number() || value->get<double>() < least || value->get<double>() > most) {
      refuse(key, fmt::format("must be a number from {} to {}", least, most));
    }
    return value->get<double>();
  }

  std::optional<double> measure(std::string_view key, double most) const {
    const auto value = number(key, 0, most);
    return value ? std::optional(round_measure(*value)) : std::nullopt;
  }

  MaybeCount count(std::string_view key, double least, double most) const {
    const auto value = number(key, least, most);
    if (value && *value != std::floor(*value)) refuse(key, "must be a whole number");
    return value ? MaybeCount(static_cast<Count>(*value)) : std::nullopt;
  }

  bool flag(std::string_view key) const {
    const Json* value = find(key);
    if (value != nullptr && !value->is_boolean()) refuse(key, "must be true or false");
    return value != nullptr && value->get<bool>();
  }

  std::string text(std::string_view key) const {
    const Json* value = find(key);
    return value != nullptr ? checked_text(*value, key) : "";
  }

  Strings texts(std::string_view key) const {
    Strings items;
    for (const Json& item : list(key, most_list_items))
      items.push_back(need(unless_empty(checked_text(item, key)), key));
    return items;
  }

  const Json& list(std::string_view key, size_t most) const {
    static const Json none = Json::array();
    const Json* value = find(key);
    if (value == nullptr) return none;
    if (!value->is_array() || value->size() > most)
      refuse(key, fmt::format("must be a list of at most {} items", most));
    return *value;
  }

  template <class T>
  T need(const std::optional<T>& value, std::string_view key) const {
    if (!value) refuse(key, "is missing or empty");
    return *value;
  }

 private:
  std::string path(std::string_view key) const {
    return parent_ != nullptr ? fmt::format("{}.{}", parent_->path(key_), key) : std::string(key);
  }

  std::string checked_text(const Json& value, std::string_view key) const {
    const auto* text = value.get_ptr<const std::string*>();
    if (text == nullptr || text->size() > 255 || printable(*text) != *text)
      refuse(key, "must be printable text of at most 255 bytes");
    return *text;
  }

  const Json* object_;
  const ReportPart* parent_;
  std::string_view key_;
};

Inventory read_inventory(const ReportPart& part) {
  Inventory inventory{.architecture = part.text("architecture"),
                      .os = part.text("os"),
                      .os_version = part.text("os_version"),
                      .processors = part.count("processors", 1, most_processors),
                      .processor_hz = part.count("processor_hz", 1, 1e12),
                      .network_bits_per_second = part.count("network_bits_per_second", 1, 1e15),
                      .memory_bytes = part.count("memory_bytes", 1, most_reported_bytes),
                      .swap_bytes = part.count("swap_bytes", 0, most_reported_bytes),
                      .traits = part.texts("traits"),
                      .partitions = part.texts("partitions")};
  for (const Json& json : part.list("resources", most_list_items)) {
    const ReportPart item(json, &part, "resources");
    inventory.resources.push_back({item.need(unless_empty(item.text("kind")), "kind"), item.text("model"),
                                   item.need(item.count("count", 0, most_reported_bytes), "count"),
                                   item.count("memory_bytes", 1, most_reported_bytes)});
  }
  inventory.normalise();
  return inventory;
}

void read_probed(const ReportPart& part, const Probed<double>& probed, Sample& sample) {
  sample.*probed.value = part.measure(probed.report_key, probed.most);
}

void read_probed(const ReportPart& part, const Probed<Count>& probed, Sample& sample) {
  sample.*probed.value = part.count(probed.report_key, 0, probed.most);
}

Sample read_sample(const ReportPart& part) {
  Sample sample{.memory_free_source = from_name<MemorySource>(part.text("memory_free_source"))};
  for_each_probed_metric([&](const auto& metric) { read_probed(part, metric.probed, sample); });
  if (part.find("memory_free_source") != nullptr && !sample.memory_free_source) {
    part.refuse("memory_free_source", "must be one of: " + all_names<MemorySource>());
  }
  for (const Json& json : part.list("processors", static_cast<size_t>(most_processors))) {
    const ReportPart item(json, &part, "processors");
    const auto number =
        static_cast<std::uint32_t>(item.need(item.count("number", 0, most_processors), "number"));
    if (const auto use = item.measure("utilization", 1))
      sample.processors.push_back({number, static_cast<float>(*use)});
  }
  std::ranges::sort(sample.processors, {}, &ProcessorUse::number);
  if (std::ranges::adjacent_find(sample.processors, {}, &ProcessorUse::number) != sample.processors.end()) {
    part.refuse("processors", "lists one number twice");
  }
  for (const Json& json : part.list("resources", most_list_items)) {
    const ReportPart item(json, &part, "resources");
    sample.resources.push_back({item.need(unless_empty(item.text("kind")), "kind"), item.text("model"),
                                item.measure("utilization", 1),
                                item.count("memory_used_bytes", 0, most_reported_bytes)});
  }
  return sample;
}

JobSample read_job_sample(const ReportPart& item) {
  constexpr double most_milliseconds = 1e15;
  JobSample job{
      .job = item.need(unless_empty(item.text("job")), "job"),
      .counts_from_start = item.flag("counts_from_start"),
      .counter_id = item.count("counter_id", 0, UINT32_MAX).value_or(0),
      .memory_bytes = item.count("memory_bytes", 0, most_reported_bytes),
      .peak_memory_with_cache_bytes = item.count("peak_memory_with_cache_bytes", 0, most_reported_bytes)};
  if (const MaybeCount user = item.count("user_ms", 0, most_milliseconds))
    job.processor_time = {Duration(*user),
                          Duration(item.count("system_ms", 0, most_milliseconds).value_or(0))};
  GpuSample& gpus = job.gpus;
  gpus.used = item.count("gpus_used", 0, most_list_items).value_or(0);
  gpus.measured = item.count("gpus_measured", 0, static_cast<double>(gpus.used)).value_or(0);
  gpus.busy = item.measure("gpus_busy", static_cast<double>(gpus.measured)).value_or(0);
  gpus.memory_bytes = item.count("gpu_memory_bytes", 0, most_reported_bytes);
  return job;
}

JobSamples read_job_samples(const ReportPart& part) {
  constexpr double longest_interval = 1e12;
  JobSamples samples{Duration(part.need(part.count("interval_ms", 0, longest_interval), "interval_ms")),
                     part.flag("sees_gpu_users")};
  for (const Json& json : part.list("list", most_jobs))
    samples.jobs.push_back(read_job_sample({json, &part, "list"}));
  std::ranges::sort(samples.jobs, {}, &JobSample::job);
  if (std::ranges::adjacent_find(samples.jobs, {}, &JobSample::job) != samples.jobs.end())
    part.refuse("list", "has one job twice");
  return samples;
}

}  // namespace

Report read_report(std::string_view text) {
  const Json json = parse_shallow(text);
  if (json.is_discarded()) fail("the report is not JSON, or nests too deeply");
  const ReportPart root(json, nullptr, "");
  Report report;
  if (const Json* part = root.find("inventory"))
    report.inventory = read_inventory({*part, &root, "inventory"});
  if (const Json* part = root.find("sample")) report.sample = read_sample({*part, &root, "sample"});
  if (const Json* part = root.find("jobs")) report.jobs = read_job_samples({*part, &root, "jobs"});
  return report;
}

void check_sample_against(const Sample& sample, const Inventory& inventory) {
  if (inventory.processors && sample.processors.size() > *inventory.processors) {
    fail("sample.processors lists {}, but inventory.processors is {}", sample.processors.size(),
         *inventory.processors);
  }
  if (inventory.memory_bytes && sample.memory_free_bytes > inventory.memory_bytes) {
    fail("sample.memory_free_bytes is more than inventory.memory_bytes");
  }
  if (inventory.swap_bytes && sample.swap_free_bytes > inventory.swap_bytes) {
    fail("sample.swap_free_bytes is more than inventory.swap_bytes");
  }
}

}  // namespace besd
