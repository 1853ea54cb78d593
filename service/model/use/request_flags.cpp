#include "service/model/use/request_flags.h"

#include <cmath>

#include <fmt/format.h>

namespace besd {

namespace {

std::string memory_amount(double bytes, double most_bytes) {
  constexpr double mebibyte = 1 << 20;
  const double wanted = bytes / mebibyte;
  double step = 1;
  if (wanted >= 100) step = 50;
  if (wanted >= 8 * 1024) step = 1024;
  const auto mebibytes =
      std::llround(std::min(std::ceil(wanted / step) * step, std::floor(most_bytes / mebibyte)));
  if (mebibytes % 1024 == 0) return fmt::format("{}G", mebibytes / 1024);
  return fmt::format("{}M", mebibytes);
}

std::int64_t processors_given_for(const Usage& usage, const JobSize& size) {
  const JobSize asked = size_asked_for(usage);
  const std::int64_t given = std::max<std::int64_t>(1, usage.processors.value_or(1));
  if (size.is_exclusive || usage.gets_whole_nodes || size == asked)
    return divided_up(given * size.nodes, asked.nodes);
  const std::int64_t per_core = usage.processors_per_core.value_or(1);
  const bool takes_a_core_for_each = !asked.is_exclusive && given >= asked.processors() * per_core;
  const std::int64_t cores =
      takes_a_core_for_each ? size.processors() : divided_up(size.processors(), per_core);
  return cores * per_core;
}

}  // namespace

std::string size_flags(const Usage& usage, const JobSize& before, const JobSize& after) {
  const std::string& option = usage.form.processor_option;
  Strings flags;
  if (after.nodes != before.nodes) flags.push_back(fmt::format("--nodes {}", after.nodes));
  if (after.tasks == before.tasks && after.per_task == before.per_task) return join(flags, " ");

  if (option == "cpus") {
    flags.push_back(fmt::format("--cpus {}", after.processors()));
  } else if (option.empty()) {
    // The accounting does not say how many tasks a job had.
    flags.push_back(fmt::format("--ntasks {} --cpus-per-task {}", after.nodes,
                                divided_up(after.processors(), after.nodes)));
  } else {
    if (after.tasks != before.tasks) flags.push_back(fmt::format("--ntasks {}", after.tasks));
    if (after.tasks != before.tasks && option == "ntasks-per-node")
      flags.push_back(fmt::format("--ntasks-per-node {}", divided_up(after.tasks, after.nodes)));
    if (after.per_task != before.per_task) flags.push_back(fmt::format("--cpus-per-task {}", after.per_task));
  }
  return join(flags, " ");
}

std::int64_t processors_that_bring_memory(const Usage& usage, const JobSize& size) {
  const RequestForm& form = usage.form;
  const std::int64_t for_those_asked = form.memory_amount.value_or(0) * size_asked_for(usage).processors();
  // So it is for a job that takes one thread on each core.
  if (form.memory_option == "mem-per-cpu" && usage.memory_bytes == for_those_asked &&
      form.processors < usage.processors)
    return size.processors();
  return processors_given_for(usage, size);
}

std::string memory_flag(const Usage& usage, const JobSize& size, std::int64_t gpus, double bytes_in_all,
                        double most_in_all) {
  constexpr double least_per_node = 100 << 20;
  const double bytes = std::max(bytes_in_all, least_per_node * static_cast<double>(size.nodes));
  const auto spelt = [&](std::string_view option, std::int64_t count) {
    const auto parts = static_cast<double>(count);
    return fmt::format("--{} {}", option, memory_amount(bytes / parts, most_in_all / parts));
  };
  const std::string& option = usage.form.memory_option;
  std::string per_processor = spelt("mem-per-cpu", processors_that_bring_memory(usage, size));
  if (option == "mem-per-cpu") return per_processor;
  if (option == "mem-per-gpu" && gpus > 0) return spelt(option, gpus);
  // sbatch refuses two ways of asking for memory at once.
  if (option.empty())
    return fmt::format("{} (or {}, if the job uses that option)", spelt("mem", size.nodes), per_processor);
  return spelt("mem", size.nodes);
}

std::string gpu_option(const Usage& usage) {
  return "--" + (usage.form.gpu_option.empty() ? "gres" : usage.form.gpu_option);
}

std::string gpu_flag(const Usage& usage, const JobSize& size, std::int64_t gpus, std::string model) {
  if (model.empty()) model = usage.form.gpu_model;
  const auto amount = [&](std::int64_t count) {
    return model.empty() ? std::to_string(count) : fmt::format("{}:{}", model, count);
  };
  const std::string option = gpu_option(usage);
  if (option == "--gres") return "--gres gpu:" + amount(divided_up(gpus, size.nodes));
  if (option == "--gpus") return "--gpus " + amount(std::max(gpus, size.nodes));
  if (option == "--gpus-per-task" && gpus % size.tasks == 0) return option + " " + amount(gpus / size.tasks);
  if (option == "--gpus-per-task" || option == "--gpus-per-socket")
    return fmt::format("--gpus {} in place of {}", amount(std::max(gpus, size.nodes)), option);
  return option + " " + amount(divided_up(gpus, size.nodes));
}

std::string time_flag(Duration length) {
  const std::int64_t minutes = std::chrono::ceil<std::chrono::minutes>(length).count();
  return fmt::format("--time {}:{:02}:00", minutes / 60, minutes % 60);
}

}  // namespace besd
