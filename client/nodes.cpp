// These commands show nodes and partitions.
#include <cmath>
#include <iostream>

#include <fmt/ranges.h>

#include "client/charts.h"
#include "client/clusters/questions.h"
#include "client/commands.h"
#include "client/output.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/json/json_view.h"

namespace besd {

namespace {

std::string measure_text(std::optional<double> value) { return value ? decimal_text(*value) : ""; }

// "gpu:a100 3/4".
std::string resources_text(const Totals& totals) {
  Strings parts;
  for (const ResourceTotals& resource : totals.resources) {
    std::string name = resource.kind;
    if (!resource.model.empty()) name += ":" + resource.model;
    const std::string available = resource.available ? count_text(resource.available) : "?";
    parts.push_back(fmt::format("{} {}/{}", name, available, resource.configured));
  }
  return join(parts, ", ");
}

// The mean over the GPUs that were measured.
std::optional<double> gpu_use(const Totals& totals) {
  double busy = 0;
  double measured = 0;
  for (const ResourceTotals& resource : totals.resources) {
    if (resource.kind != "gpu" || !resource.utilization) continue;
    const auto devices = static_cast<double>(resource.measured.value_or(resource.configured));
    busy += *resource.utilization * devices;
    measured += devices;
  }
  if (measured == 0) return std::nullopt;
  return busy / measured;
}

std::string oddity_text(Oddity oddity, const NodeStatus& status) {
  if (oddity == Oddity::silent) return "silent";
  if (oddity == Oddity::idle_processors) return "allocated but idle";
  if (oddity == Oddity::unallocated_load) return "busy but unallocated";
  const auto& jobs = status.idle_gpu_activities;
  if (jobs.empty()) return "GPU allocated but idle";
  return fmt::format("GPU allocated but idle ({} {})", jobs.size() == 1 ? "job" : "jobs",
                     fmt::join(jobs, ", "));
}

std::string oddities_text(const NodeView& node) {
  if (!node.status) return "";
  Strings texts;
  for (const Oddity oddity : node.status->oddities) texts.push_back(oddity_text(oddity, *node.status));
  return join(texts, "; ");
}

// Names each measured figure that covers some of a sum's nodes, but not all.
std::string partial_figures(const Totals& totals) {
  if (!totals.coverage) return "";
  const SumCoverage& covered = *totals.coverage;
  Strings parts;
  const auto note = [&](std::string_view figure, Count part, Count whole, std::string_view unit) {
    if (part > 0 && part < whole)
      parts.push_back(fmt::format("{} covers {} of {} {}", figure, part, whole, unit));
  };
  note("BUSY", covered.processor_nodes, covered.nodes, "nodes");
  note("FREE", covered.free_memory_nodes, covered.nodes, "nodes");
  Count gpus = 0;
  Count measured_gpus = 0;
  for (const ResourceTotals& resource : totals.resources) {
    if (resource.kind != "gpu") continue;
    gpus += resource.configured;
    measured_gpus += resource.measured.value_or(0);
  }
  note("GPU USE", measured_gpus, gpus, "GPUs");
  return join(parts, "; ");
}

// Without a status, only what the node's description says is known.
Totals totals_shown(const NodeView& node) {
  if (node.status) return node.status->totals;
  if (node.group_status) return node.group_status->totals;
  return {.processors_configured = node.description.processors,
          .memory_configured = node.description.memory_bytes};
}

// The cells under NODE and STATE.
Strings node_cells(const NodeView& node) {
  Strings states;
  if (node.status && node.status->state) states.push_back(name_of(*node.status->state));
  if (node.status && node.status->stale) states.emplace_back("stale");
  return {node.name, join(states, ",")};
}

// "fan broken (root, since 2026-12-25T11:00:00Z)".
std::string reason_text(const NodeView& node) {
  if (!node.status) return "";
  const NodeReason& reason = node.status->reason;
  if (!reason.since) return reason.text;
  return fmt::format("{} ({}, since {})", reason.text, reason.by, format_time(*reason.since));
}

// The cells under NODES, COUNT and EACH.
Strings group_cells(const NodeView& group) {
  constexpr size_t longest = 48;
  const auto names = words(group.name, ",");
  std::string hostlist = compress_hostlist({names.begin(), names.end()});
  if (hostlist.size() > longest) hostlist = hostlist.substr(0, longest - 3) + "...";
  const Inventory& each = group.description;
  return {hostlist, count_text(group.node_count),
          fmt::format("{} cpus {}", count_text(each.processors), size_text(each.memory_bytes))};
}

Table node_table(const std::vector<NodeView>& nodes, bool compact, bool odd) {
  Strings headings = compact ? Strings{"NODES", ">COUNT", "EACH"} : Strings{"NODE", "STATE"};
  headings.insert(headings.end(), {">CPUS", ">ALLOC", ">AVAIL", ">BUSY", ">LOAD", ">MEMORY", ">UNALLOC",
                                   ">FREE", "RESOURCES FREE"});
  const bool has_gpu_use = std::ranges::any_of(
      nodes, [](const NodeView& node) { return gpu_use(totals_shown(node)).has_value(); });
  if (has_gpu_use) headings.emplace_back(">GPU USE");
  headings.emplace_back(odd ? "ODD" : "TRAITS");
  const bool has_reasons =
      std::ranges::any_of(nodes, [](const NodeView& node) { return !reason_text(node).empty(); });
  if (has_reasons) headings.emplace_back("REASON");
  const bool has_partial_sums = std::ranges::any_of(
      nodes, [](const NodeView& node) { return !partial_figures(totals_shown(node)).empty(); });
  if (has_partial_sums) headings.emplace_back("PARTLY MEASURED");
  Table table(headings);
  for (const NodeView& node : nodes) {
    const Totals totals = totals_shown(node);
    const std::string remark = odd ? oddities_text(node) : join(node.description.traits, ",");
    Strings row = compact ? group_cells(node) : node_cells(node);
    row.insert(row.end(),
               {count_text(totals.processors_configured), count_text(totals.processors_allocated),
                count_text(totals.processors_available), measure_text(totals.processors_busy),
                measure_text(totals.load_average), size_text(totals.memory_configured),
                size_text(totals.memory_unallocated), size_text(totals.memory_free), resources_text(totals)});
    if (has_gpu_use) row.push_back(fraction_text(gpu_use(totals)));
    row.push_back(remark);
    if (has_reasons) row.push_back(reason_text(node));
    if (has_partial_sums) row.push_back(partial_figures(totals));
    table.add(row);
  }
  return table;
}

void print_bars(const NodeView& node) {
  constexpr int bar_width = 20;
  constexpr size_t bars_in_a_row = 3;
  std::cout << '\n' << printable(node.name);
  if (!node.status || !node.status->processors) {
    std::cout << ": no processor is measured\n";
    return;
  }
  size_t shown = 0;
  for (const ProcessorUse& use : *node.status->processors) {
    if (shown % bars_in_a_row == 0) std::cout << '\n';
    const long filled = std::clamp<long>(std::lround(use.utilization * bar_width), 0, bar_width);
    const std::string bar(filled, '#');
    std::cout << fmt::format("{:5} [{:<{}}] {:3.0f}%", use.number, bar, bar_width, use.utilization * 100);
    ++shown;
  }
  std::cout << '\n';
}

void print_history(const NodeView& node) {
  std::cout << '\n' << printable(node.name);
  if (!node.history || node.history->empty()) {
    std::cout << ": nothing is recorded for that time\n";
    return;
  }
  const std::vector<PastStatus>& history = *node.history;
  const Time first = history.front().at;
  const Time last = history.back().at;
  std::cout << fmt::format(", from {} to {}\n", format_time(first), format_time(last));

  // Old points lie further apart, and a gap is one point, so the series is taken at even times.
  const auto column = [&](const auto& value_in) {
    const auto steps = std::max<std::int64_t>(1, std::ssize(history) - 1);
    Series values;
    for (std::int64_t step = 0; step < std::ssize(history); ++step) {
      const Time at = first + (last - first) * step / steps;
      const PastStatus& past = *std::prev(std::ranges::upper_bound(history, at, {}, &PastStatus::at));
      std::optional<double>& value = values.emplace_back();
      if (past.status) value = std::invoke(value_in, past.status->totals);
    }
    return values;
  };
  const auto processors = static_cast<double>(node.description.processors.value_or(0));
  const auto memory = static_cast<double>(node.description.memory_bytes.value_or(0));
  print_sparkline("allocated", column(&Totals::processors_allocated), processors, decimal_text);
  print_sparkline("busy", column(&Totals::processors_busy), processors, decimal_text);
  print_sparkline("memory used", column(&Totals::memory_used), memory, human_bytes);
  print_sparkline("GPU use", column(gpu_use), 1, percent_text);
  const auto nodes_measured = [](const Totals& totals) {
    return totals.coverage ? MaybeCount(totals.coverage->processor_nodes) : std::nullopt;
  };
  if (node.group_status && node.group_status->totals.coverage)
    print_sparkline("nodes measured", column(nodes_measured),
                    static_cast<double>(node.group_status->totals.coverage->nodes), decimal_text);
}

std::string time_text(MaybeCount seconds) { return seconds ? human_duration(from_seconds(*seconds)) : ""; }

// "512M/cpu", or "4G/node".
std::string memory_rule(MaybeCount per_processor, MaybeCount per_node) {
  if (per_processor) return size_text(per_processor) + "/cpu";
  return per_node ? size_text(per_node) + "/node" : "";
}

Strings partition_row(const Partition& partition) {
  const PartitionFigures& figures = partition.figures;
  return {partition.name + (partition.is_default ? "*" : ""),
          name_of(partition.state),
          partition.open_to_caller ? "yes" : "no",
          count_text(figures.node_count),
          count_text(figures.processors),
          count_text(figures.processors_available),
          time_text(figures.max_seconds),
          time_text(figures.default_seconds),
          count_text(figures.min_nodes),
          count_text(figures.max_nodes),
          count_text(figures.max_processors_per_node),
          memory_rule(figures.max_memory_per_processor, figures.max_memory_per_node),
          memory_rule(figures.default_memory_per_processor, figures.default_memory_per_node),
          count_text(figures.running_jobs),
          count_text(figures.waiting_jobs),
          partition.hostlist};
}

std::string terms_for_nodes(const NodeOptions& options) {
  std::string terms;
  for (const auto& hostlist : options.hostlists) terms += element("besd:NodeName", hostlist);
  for (const auto& trait : options.traits) terms += element("besd:Trait", trait);
  for (const auto& partition : options.partitions) terms += element("besd:Partition", partition);
  if (!options.compact.empty()) terms += element("hpcp-af:CompactResources", options.compact);
  if (options.odd) terms += element("besd:Odd", "any");
  if (!options.at.empty()) terms += element("besd:At", moment(options.at));
  if (!options.history.empty()) terms += element("besd:History", options.history);
  if (!options.cluster_history.empty()) terms += element("besd:ClusterHistory", options.cluster_history);
  return terms;
}

// So that a short list of odd nodes is not taken for good news.
void note_unjudged_nodes(const FilterReply& reply, Strings& notes) {
  if (reply.scheduler && !reply.scheduler->reachable && !reply.at)
    notes.emplace_back("only silent nodes can be listed until Slurm answers again");
  const std::optional<SumCoverage> covered = totals_shown(reply.cluster).coverage;
  if (covered && covered->processor_nodes < covered->nodes)
    notes.push_back(
        fmt::format("no agent measures {} of the cluster's {} nodes, so their use cannot be judged",
                    covered->nodes - covered->processor_nodes, covered->nodes));
}

Printout nodes_at(RemoteService& service, const NodeOptions& options, bool json) {
  const std::string terms = terms_for_nodes(options);
  const bool plain = terms.empty() && !options.cpus;
  const std::string status_tag = fmt::format(R"(hpcp-af:NodeStatus perProcessor="{}")", options.cpus);
  std::string filter = advanced_filter(terms + element(status_tag, ""));
  // Any BES service can give the plain list.
  if (plain && !service.is_besd()) filter = basic_filter(/*activities=*/false, /*nodes=*/true);
  FilterReply reply = service.attributes(filter);
  if (!plain && !service.is_besd())
    fail(
        "this service does not have the Advanced Filter; leave the option out, or choose a profile for besd");
  Printout out;
  if (!reply.at) out.note_if_old(reply.scheduler);
  if (reply.at && !json) out.notes.push_back("as recorded at " + format_time(*reply.at));
  if (reply.nodes.empty() && !options.hostlists.empty() && !options.odd) {
    std::string message = "no node matches " + in_quotes(join(options.hostlists, ","));
    // In "--compact free", the parser takes "free" for a hostlist.
    if (from_name<Compaction>(options.hostlists[0])) message += "; write --compact=" + options.hostlists[0];
    out.notes.push_back(message);
  }
  if (options.odd) note_unjudged_nodes(reply, out.notes);
  if (json) {
    out.json = nodes_json(reply);
    return out;
  }
  out.table = node_table(reply.nodes, !options.compact.empty(), options.odd);
  for (NodeView& node : reply.nodes) node.name = service.shown_id(node.name);
  reply.cluster.name = service.shown_id("all nodes");
  out.print_charts = [options, reply = std::move(reply)] {
    if (options.cpus) std::ranges::for_each(reply.nodes, print_bars);
    if (!options.history.empty()) std::ranges::for_each(reply.nodes, print_history);
    if (!options.cluster_history.empty()) print_history(reply.cluster);
  };
  return out;
}

Printout partitions_at(RemoteService& service, bool json) {
  const FilterReply reply =
      service.attributes(basic_filter(false, false) + advanced_filter(element("besd:Partitions", "")));
  if (!service.is_besd())
    fail(
        "this service does not have the Advanced Filter; leave the option out, or choose a profile for besd");
  Printout out;
  out.note_if_old(reply.scheduler);
  if (json) {
    out.json = trim(partitions_answer_json(reply));
    return out;
  }
  if (!reply.partitions) {
    out.notes.emplace_back("this service has no partitions");
    return out;
  }
  Table& table = out.table.emplace(Strings{
      "PARTITION", "STATE", "OPEN", ">NODES", ">CPUS", ">AVAIL", ">MAX TIME", ">DEF TIME", ">MIN NODES",
      ">MAX NODES", ">MAX CPUS/NODE", ">MAX MEM", ">DEF MEM", ">RUNNING", ">WAITING", "HOSTLIST"});
  for (const Partition& partition : *reply.partitions) table.add(partition_row(partition));
  return out;
}

}  // namespace

Table table_of_nodes(const std::vector<NodeView>& nodes) {
  return node_table(nodes, /*compact=*/false, /*odd=*/false);
}

std::string nodes_json(const FilterReply& reply) {
  Strings items;
  for (const NodeView& node : reply.nodes) items.push_back(node_json(node));
  return json_list(nodes_json_opening(reply), items);
}

int list_nodes(const GlobalOptions& global, const NodeOptions& options) {
  return ask_services(global, {"nodes"}, [options, json = global.json](RemoteService& service) {
    return nodes_at(service, options, json);
  });
}

int list_partitions(const GlobalOptions& global) {
  return ask_services(global, {"partitions"},
                      [json = global.json](RemoteService& service) { return partitions_at(service, json); });
}

}  // namespace besd
