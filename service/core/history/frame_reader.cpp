#include "common/failure.h"
#include "common/json.h"
#include "dynattrs/report/report.h"
#include "service/core/history/frame_sums.h"
#include "service/core/history/frames.h"

namespace besd {

namespace {

NodeReason reason_in(const std::string& text) {
  const Json json = parse_json(text);
  NodeReason reason{json.at("text"), json.at("by")};
  if (json.contains("since")) reason.since = from_milliseconds(json["since"]);
  return reason;
}

// A scheduler can describe a node in ways that no agent may, and such a node must not cost the other nodes'
// past.
Inventory inventory_in(const std::string& text) {
  try {
    return read_report(text).inventory.value_or(Inventory{});
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

std::optional<PastNodes> FrameReader::nodes_at(Time time) {
  Rows frame =
      connection_->query("SELECT id, time, until FROM frame WHERE time <= ? ORDER BY time DESC LIMIT 1",
                         {to_milliseconds(time)});
  if (!frame.next() || frame.number(2) < to_milliseconds(time)) return std::nullopt;
  PastNodes past{from_milliseconds(frame.number(1))};
  const std::int64_t id = frame.number(0);
  Rows shards = connection_->query("SELECT rows FROM shard WHERE id >= ? AND id < ?",
                                   {id << shard_bits, (id + 1) << shard_bits});
  while (shards.next()) {
    for (const NumberRow& row : unpack_rows(shards.text(0))) past.nodes.push_back(node_in(row, past.at));
  }
  std::ranges::sort(past.nodes, {}, &Node::name);
  return past;
}

Count FrameReader::frames_between(Time from, Time to) {
  return connection_->number("SELECT count(*) FROM frame WHERE time BETWEEN ? AND ?",
                             {to_milliseconds(from), to_milliseconds(to)});
}

std::map<std::string, std::vector<PastStatus>> FrameReader::series_of(const Strings& names, Time from,
                                                                      Time to) {
  std::map<std::string, std::vector<PastStatus>> series;
  std::map<std::int64_t, std::map<Count, std::vector<PastStatus>*>> by_shard_and_name;
  for (const auto& name : names) {
    const Count id = connection_->number("SELECT id FROM text WHERE value = ?", {name});
    std::vector<PastStatus>& points = series[name];
    if (id != 0) by_shard_and_name[static_cast<std::int64_t>(id / names_in_a_shard)][id] = &points;
  }
  const auto add_empty_point = [&](Time at) {
    for (auto& entry : series) entry.second.push_back({at});
  };

  std::optional<Time> covered_until;
  Rows frames =
      connection_->query("SELECT id, time, until FROM frame WHERE time BETWEEN ? AND ? ORDER BY time",
                         {to_milliseconds(from), to_milliseconds(to)});
  while (frames.next()) {
    const Time at = from_milliseconds(frames.number(1));
    if (covered_until && *covered_until < at) add_empty_point(*covered_until);
    covered_until = from_milliseconds(frames.number(2));
    add_empty_point(at);
    for (const auto& [shard, wanted] : by_shard_and_name) {
      Rows stored = connection_->query("SELECT rows FROM shard WHERE id = ?",
                                       {(frames.number(0) << shard_bits) + shard});
      if (!stored.next()) continue;
      for (const NumberRow& row : unpack_rows(stored.text(0))) {
        const auto points = wanted.find(texts_in(row).name);
        if (points == wanted.end()) continue;
        points->second->back().status = view_of(*node_in(row, at), {.status = true}, steady_now()).status;
      }
    }
  }
  if (covered_until && *covered_until < to) add_empty_point(*covered_until);
  return series;
}

std::vector<PastStatus> FrameReader::sums_between(Time from, Time to) {
  constexpr std::int64_t most_steps = 400;
  const SqlValues ends{to_milliseconds(from), to_milliseconds(to)};
  const Time first =
      from_milliseconds(connection_->number("SELECT min(time) FROM frame WHERE time BETWEEN ? AND ?", ends));
  const Duration step = (to - first) / most_steps;

  std::vector<PastStatus> series;
  std::optional<Time> covered_until;
  Time next_point = from;
  Rows frames = connection_->query(
      "SELECT time, until, sums FROM frame WHERE time BETWEEN ? AND ? ORDER BY time", ends);
  while (frames.next()) {
    const Time at = from_milliseconds(frames.number(0));
    const bool follows_gap = covered_until && *covered_until < at;
    if (follows_gap) series.push_back({*covered_until});
    covered_until = from_milliseconds(frames.number(1));
    if (at < next_point && !follows_gap) continue;
    series.push_back({at, NodeStatus{.totals = totals_in_sums(frames.text(2))}});
    next_point = at + step;
  }
  if (covered_until && *covered_until < to) series.push_back({*covered_until});
  return series;
}

std::string FrameReader::text(Count id) {
  Rows row = connection_->query("SELECT value FROM text WHERE id = ?", {static_cast<std::int64_t>(id)});
  if (!row.next()) fail("a record of the history refers to a text that it does not have");
  return row.text(0);
}

std::shared_ptr<const Node> FrameReader::node_in(const NumberRow& row, Time at) {
  const RowTexts texts = texts_in(row);
  auto& [inventory, hardware_class] = inventories_[texts.inventory];
  if (!inventory) {
    inventory = std::make_shared<const Inventory>(inventory_in(text(texts.inventory)));
    hardware_class = std::hash<std::string>()(hardware_class_key(*inventory));
  }
  if (!layouts_.contains(texts.layout)) layouts_.emplace(texts.layout, text(texts.layout));
  RowStatus status = status_in(row, layouts_.at(texts.layout), *inventory);

  Node node{.name = text(texts.name),
            .inventory = inventory,
            .stale_from = status.stale ? SteadyTime::min() : SteadyTime::max(),
            .hardware_class = hardware_class,
            .totals = std::move(status.totals)};
  if (status.state) {
    const NodeReason reason = texts.reason != 0 ? reason_in(text(texts.reason)) : NodeReason{};
    node.allocation =
        std::make_shared<const Allocation>(Allocation{.state = *status.state, .reason = reason});
  }
  if (status.processors_measured) {
    // Of a sample, a group's mean needs only how many processors were measured.
    auto& sample = samples_[{at, *status.processors_measured}];
    if (!sample)
      sample =
          std::make_shared<const Sample>(Sample{at, std::vector<ProcessorUse>(*status.processors_measured)});
    node.sample = sample;
  }
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace besd
