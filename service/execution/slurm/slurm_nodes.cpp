// Nodes, as scontrol prints them.
#include <algorithm>

#include "common/failure.h"
#include "service/execution/slurm/slurm_output.h"
#include "service/execution/slurm/slurm_text.h"

namespace besd {

namespace {

NodeState node_state(std::string_view text) {
  const std::string state = lower(text);
  const auto has = [&](std::initializer_list<std::string_view> flags) {
    return std::ranges::any_of(words(state, "+"), [&](std::string_view part) {
      return std::ranges::any_of(flags, [&](auto flag) { return part.starts_with(flag); });
    });
  };
  // A cloud node that is booting for a job does not respond yet, and nothing is wrong with the node.
  const bool silent = (has({"not_responding"}) || contains(state, "*")) && !has({"powering_up"});
  if (silent || has({"down", "future", "unknown", "inval", "error"})) return NodeState::down;
  return has({"drain", "fail", "maint", "reboot"}) ? NodeState::draining : NodeState::up;
}

// "Reason=fan broken [root@1798227356]". The text is an administrator's, and may hold brackets too.
NodeReason reason_in(std::string_view line) {
  const std::string_view rest = SlurmRecord(line).from("Reason");
  for (size_t close = rest.find(']'); close != std::string_view::npos; close = rest.find(']', close + 1)) {
    const size_t open = rest.rfind(" [", close);
    const size_t at = rest.rfind('@', close);
    if (open == std::string_view::npos || at == std::string_view::npos || at < open) continue;
    const auto since = slurm_time(rest.substr(at + 1, close - at - 1));
    if (since)
      return {clean_text(trim(rest.substr(0, open))), clean_text(rest.substr(open + 2, at - open - 2)),
              since};
  }
  return {clean_text(unless_null(trim(rest.substr(0, rest.find(" Comment=")))))};
}

// Cores and memory that are specialised belong to the system, and no job can have them.
Inventory inventory_in(const SlurmRecord& record) {
  const auto usable = record.count("CPUEfctv");
  Inventory inventory{.architecture = printable(record["Arch"]),
                      .processors = usable ? usable : record.count("CPUTot"),
                      .memory_bytes = record.bytes("RealMemory"),
                      .traits = record.list("AvailableFeatures"),
                      .resources = parse_gres(record["Gres"]),
                      .partitions = record.list("Partitions")};
  if (auto& memory = inventory.memory_bytes)
    *memory -= std::min(*memory, record.bytes("MemSpecLimit").value_or(0));
  const auto system = words(record.from("OS").substr(0, 100));
  if (system.size() > 1 && !record["OS"].empty()) {
    inventory.os = jsdl_os(system[0]);
    inventory.os_version = printable(kernel_series(system[1]));
  }
  return inventory;
}

// A site may have Slurm count only the cores of a node that has several threads on each.
Count processors_per_core_in(const SlurmRecord& record) {
  const Count threads = std::max<Count>(1, record.count("ThreadsPerCore").value_or(1));
  const Count cores = record.count("Sockets").value_or(0) * record.count("CoresPerSocket").value_or(0);
  return record.count("CPUTot") == cores ? 1 : threads;
}

ListedNode parse_node(std::string_view line, Time now) {
  const SlurmRecord record(line.substr(0, std::min(line.find(" Reason="), line.find(" Comment="))));
  ListedNode node{std::string(record["NodeName"]), inventory_in(record)};
  node.features = node.inventory.traits;
  node.inventory.normalise();
  node.processors_per_core = processors_per_core_in(record);
  node.is_reserved = contains(record["State"], "RESERVED");
  node.allocation = {.state = node_state(record["State"]),
                     .processors = record.count("CPUAlloc").value_or(0),
                     .memory_bytes = record.bytes("AllocMem").value_or(0),
                     .resources = resources_taken(node.inventory.resources, record["GresUsed"]),
                     .reason = reason_in(line),
                     .never_booted = node.inventory.architecture.empty()};
  node.has_failed_prolog = node.allocation.reason.text.starts_with("Prolog error");

  // A node that slurmd has never registered shows a load of 0.00 in some releases; such a node has no
  // FreeMem.
  const auto free = record.bytes("FreeMem");
  if (free && node.allocation.state != NodeState::down) {
    node.sample = {.taken = now,
                   .load_average = parse_number<double>(record["CPULoad"]),
                   .memory_free_bytes = free,
                   .memory_free_source = MemorySource::scheduler};
  }
  return node;
}

}  // namespace

std::vector<ListedNode> parse_nodes(std::string_view output, Time now) {
  std::vector<ListedNode> nodes;
  for (const auto line : split(output, "\n")) {
    if (line.starts_with("NodeName=") && is_node_name(SlurmRecord(line)["NodeName"]))
      nodes.push_back(parse_node(line, now));
  }
  if (nodes.empty() && !contains(output, "No nodes in the system"))
    fail("scontrol listed no nodes: {}", in_quotes(output));
  return nodes;
}

}  // namespace besd
