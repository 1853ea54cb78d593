#include "service/execution/slurm/slurm_output.h"

#include <algorithm>

#include "common/failure.h"

namespace besd {

namespace {

constexpr auto squeue_fields = std::to_array<std::string_view>(
    {"JobArrayID", "UserID", "UserName", "State", "exit_code", "SubmitTime", "StartTime", "EndTime",
     "NodeList", "NumCPUs", "Reason", "ReqNodes", "Account", "Name", "Comment", "WorkDir"});

std::string_view unless_null(std::string_view value) {
  return value == "(null)" || value == "N/A" || value == "n/a" || value == "None" ? "" : value;
}

std::optional<Time> slurm_time(std::string_view text) {
  const std::int64_t seconds = parse_number<std::int64_t>(text).value_or(0);
  if (seconds <= 0 || seconds >= 1'000'000'000'000) return std::nullopt;
  return from_unix_seconds(seconds);
}

// "7:0" in later releases; 22.05 prints the raw wait status, 1792.
void read_exit_code(std::string_view text, SlurmJob& job) {
  const auto parts = split(text, ":");
  const auto first = parse_number<std::int64_t>(parts[0]).value_or(0);
  if (parts.size() > 1) {
    job.exit_code = static_cast<int>(first);
    job.signal = parse_number<int>(parts[1]).value_or(0);
  } else {
    job.exit_code = static_cast<int>((first >> 8) & 0xff);
    job.signal = static_cast<int>(first & 0x7f);
  }
}

std::optional<Ending> ending_of(const SlurmJob& job) {
  const std::string_view state = split(job.state, " ")[0];
  const std::string said = "Slurm reports " + job.state;
  if (state == "COMPLETED") return Ending::exited(0);
  if (state == "CANCELLED" || state == "REVOKED") return Ending::by_request();
  if (state == "TIMEOUT" || state == "DEADLINE") return Ending::failed(reason::time_limit, said);
  if (state == "OUT_OF_MEMORY") return Ending::failed(reason::out_of_memory, said);
  if (state == "NODE_FAIL" || state == "BOOT_FAIL") return Ending::failed(reason::node_failure, said);
  if (state == "PREEMPTED") return Ending::failed(reason::signal, said);
  if (state != "FAILED" && state != "LAUNCH_FAILED") return std::nullopt;
  if (job.reason == "JobLaunchFailure" && job.signal > 32)
    return Ending::failed(reason::start_failed, said + " (JobLaunchFailure)");
  if (job.signal != 0) return Ending::signalled(job.signal);
  if (job.exit_code != 0) return Ending::exited(job.exit_code);
  return Ending::failed(reason::start_failed, fmt::format("{} ({})", said, job.reason));
}

// One line of "Key=value Key=value". The first of a key wins, since free text comes last.
class SlurmRecord {
 public:
  explicit SlurmRecord(std::string_view line) : line_(line) {}

  std::string_view from(std::string_view key) const {
    for (size_t at = line_.find(key); at != std::string_view::npos; at = line_.find(key, at + 1)) {
      if ((at == 0 || line_[at - 1] == ' ') && line_.substr(at + key.size()).starts_with('='))
        return line_.substr(at + key.size() + 1);
    }
    return "";
  }
  std::string_view operator[](std::string_view key) const {
    const std::string_view rest = from(key);
    return unless_null(rest.substr(0, rest.find(' ')));
  }
  MaybeCount count(std::string_view key, int shift = 0) const {
    const auto value = parse_number<Count>((*this)[key]);
    return value ? MaybeCount(*value << shift) : std::nullopt;
  }
  Strings list(std::string_view key) const {
    Strings items;
    for (const auto item : words((*this)[key], ",")) items.push_back(printable(item));
    return items;
  }

 private:
  std::string_view line_;
};

NodeState node_state(std::string_view text) {
  const std::string state = lower(text);
  const auto has = [&](std::initializer_list<std::string_view> flags) {
    return std::ranges::any_of(words(state, "+"), [&](std::string_view part) {
      return std::ranges::any_of(flags, [&](auto flag) { return part.starts_with(flag); });
    });
  };
  // A cloud node that is booting for a job does not respond yet, and nothing is wrong with it.
  const bool silent = (has({"not_responding"}) || contains(state, "*")) && !has({"powering_up"});
  if (silent || has({"down", "future", "unknown", "inval", "error"})) return NodeState::down;
  return has({"drain", "fail", "maint", "reboot"}) ? NodeState::draining : NodeState::up;
}

ListedNode parse_node(std::string_view line, Time now) {
  const SlurmRecord record(line.substr(0, std::min(line.find(" Reason="), line.find(" Comment="))));
  ListedNode node{std::string(record["NodeName"])};
  const auto usable = record.count("CPUEfctv");
  node.inventory = {.architecture = printable(record["Arch"]),
                    .processors = usable ? usable : record.count("CPUTot"),
                    .memory_bytes = record.count("RealMemory", 20),
                    .traits = record.list("AvailableFeatures"),
                    .resources = parse_gres(record["Gres"]),
                    .partitions = record.list("Partitions")};
  if (const auto system = words(record.from("OS").substr(0, 100));
      system.size() > 1 && !record["OS"].empty()) {
    node.inventory.os = jsdl_os(system[0]);
    node.inventory.os_version = printable(kernel_series(system[1]));
  }
  node.features = node.inventory.traits;
  node.inventory.normalise();

  node.allocation = {node_state(record["State"]), record.count("CPUAlloc").value_or(0),
                     record.count("AllocMem", 20).value_or(0)};
  const std::vector<Resource> used = parse_gres(record["GresUsed"]);
  for (const Resource& resource : node.inventory.resources) {
    Count& count = node.allocation.resources.emplace_back();
    for (const Resource& use : used)
      if (use.kind == resource.kind && use.model == resource.model) count += use.count;
  }

  // A node that slurmd has never registered shows a load of 0.00 in some releases; it has no FreeMem.
  const auto free = record.count("FreeMem", 20);
  if (free && node.allocation.state != NodeState::down) {
    node.sample = {.taken = now,
                   .load_average = parse_number<double>(record["CPULoad"]),
                   .memory_free_bytes = free,
                   .memory_free_source = MemorySource::scheduler};
  }
  return node;
}

// "2", or "4K".
MaybeCount gres_count(std::string_view text) {
  const size_t unit = std::string_view("KMGTP").find(text.back());
  if (unit == std::string_view::npos) return parse_number<Count>(text);
  const auto count = parse_number<Count>(text.substr(0, text.size() - 1));
  if (!count) return std::nullopt;
  return *count << (10 * (unit + 1));
}

// "2-00:00:00" or "01:30:00". Nothing for UNLIMITED.
MaybeCount slurm_duration(std::string_view text) {
  const auto parts = words(text, "-:");
  constexpr std::array<Count, 4> units{1, 60, 3600, 86400};
  Count seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto value = parse_number<Count>(parts[parts.size() - 1 - i]);
    if (!value || i >= units.size()) return std::nullopt;
    seconds += *value * units.at(i);
  }
  return parts.empty() ? std::nullopt : MaybeCount(seconds);
}

}  // namespace

std::string SlurmJob::key() const {
  return fmt::format("{} {} {}", id, uid, submitted.time_since_epoch() / 1s);
}

Event SlurmJob::event() const {
  Event event{.at = current_time(), .local_id = id, .scheduler_key = key()};
  const auto ending = ending_of(*this);
  const bool in_queue = state == "PENDING" || state.starts_with("REQUEUE") || state.ends_with("_HOLD") ||
                        state == "SPECIAL_EXIT";
  // A waiting job's start time is only Slurm's guess.
  if (!in_queue && !nodes.empty()) {
    event.kind = Event::started;
    event.started_at = started;
    event.nodes = nodes;
    event.usage.processors = processors;
  }
  if (in_queue) event.waiting_for = "Slurm: " + (reason.empty() ? "not yet considered" : reason);
  if (ending) {
    event.kind = Event::exited;
    event.at = ended.value_or(event.at);
    event.ending = *ending;
  }
  return event;
}

ListedJob SlurmJob::listed() const {
  return {.id = id,
          .key = key(),
          // A requeued job gets a new submit time.
          .identity = fmt::format("{} {} ", id, uid),
          .uid = uid,
          .account = user.empty() ? uid : user,
          .name = name,
          .project = account,
          .comment = comment,
          .directory = directory,
          .submitted = submitted,
          .held_by_user = state == "PENDING" && reason == "JobHeldUser",
          .pinned = !required_nodes.empty(),
          .ended_by_itself = state == "COMPLETED" || state == "FAILED",
          .event = event()};
}

std::string squeue_format(std::string_view separator) {
  Strings fields;
  for (const auto field : squeue_fields) fields.push_back(fmt::format("{}:{}", field, separator));
  return join(fields, ",");
}

std::vector<SlurmJob> parse_squeue(std::string_view output, std::string_view separator) {
  const auto fields = split(output, separator);
  if (fields.size() % squeue_fields.size() != 1 || !trim(fields.back()).empty())
    fail("squeue printed something unexpected: {}", in_quotes(output));
  std::vector<SlurmJob> jobs;
  for (auto field = fields.begin(); field + 1 != fields.end(); field += squeue_fields.size()) {
    const auto text = [&](int index) { return clean_text(unless_null(trim(field[index]))); };
    SlurmJob& job = jobs.emplace_back(SlurmJob{.id = text(0),
                                               .uid = text(1),
                                               .user = text(2),
                                               .state = text(3),
                                               .submitted = slurm_time(field[5]).value_or(Time()),
                                               .started = slurm_time(field[6]),
                                               .ended = slurm_time(field[7]),
                                               .nodes = text(8),
                                               .processors = parse_number<std::int64_t>(field[9]),
                                               .reason = text(10),
                                               .required_nodes = text(11),
                                               .account = text(12),
                                               .name = clean_text(trim(field[13])),
                                               .comment = text(14),
                                               .directory = std::string(field[15])});
    read_exit_code(field[4], job);
  }
  return jobs;
}

std::vector<Resource> parse_gres(std::string_view text) {
  std::string plain;  // Without the parentheses, whose commas and colons separate nothing.
  int depth = 0;
  for (const char c : text) {
    if (c == '(') ++depth;
    if (depth == 0) plain += c;
    if (c == ')' && depth > 0) --depth;
  }
  std::vector<Resource> resources;
  for (const auto item : words(plain, ",")) {
    auto parts = words(item, ":");
    std::erase(parts, "no_consume");
    if (parts.empty()) continue;
    const MaybeCount count = gres_count(parts.back());
    if (count && parts.size() > 1) parts.pop_back();
    if (count == 0U) continue;
    const std::string model = parts.size() > 1 ? printable(parts[1]) : "";
    resources.push_back({printable(parts[0]), model, count.value_or(1)});
  }
  return resources;
}

std::vector<ListedNode> parse_nodes(std::string_view output, Time now) {
  std::vector<ListedNode> nodes;
  for (const auto line : split(output, "\n")) {
    if (line.starts_with("NodeName=") && is_node_name(SlurmRecord(line)["NodeName"]))
      nodes.push_back(parse_node(line, now));
  }
  if (nodes.empty()) fail("scontrol listed no nodes: {}", in_quotes(output));
  return nodes;
}

SchedulerConfig parse_config(std::string_view config, std::string_view partitions) {
  SchedulerConfig parsed;
  for (const auto line : lines(config)) {
    const auto fields = words(line, " =");
    if (fields.size() < 2) continue;
    if (fields[0] == "PrivateData") parsed.private_jobs = contains(lower(fields[1]), "jobs");
    if (fields[0] == "MinJobAge")
      parsed.ended_jobs_listed_for = from_seconds(parse_number<int>(fields[1]).value_or(0));
    if (fields[0] == "SlurmUser") parsed.own_account = split(fields[1], "(").front();
    if (const auto megabytes = parse_number<Count>(fields[1]); megabytes && fields[0] == "DefMemPerCPU")
      parsed.default_memory_per_processor = *megabytes << 20;
  }
  for (const auto line : lines(partitions)) {
    const SlurmRecord record(line);
    if (record["Default"] == "YES") parsed.default_partition = record["PartitionName"];
    if (const auto longest = slurm_duration(record["MaxTime"]))
      parsed.longest_seconds[std::string(record["PartitionName"])] = *longest;
  }
  return parsed;
}

}  // namespace besd
